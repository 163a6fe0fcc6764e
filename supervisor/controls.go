package supervisor

import (
	"cmp"
	"context"
	"errors"
	"syscall"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// controls is the loop as the local socket and a front end see it, from their own goroutines.
type controls struct{ loop *loop }

const containerEnding = "the container is ending"

func (c controls) Status() *model.Status { return c.loop.shared.Latest.Load() }

func (c controls) Log(level model.Level, program, text string) {
	c.loop.log.Print(level, program, text)
}

func (c controls) Announce(level model.Level, text string) { c.loop.log.Announce(level, text) }

func (c controls) SetLogLevel(level model.Level) { c.loop.log.SetLevel(level) }

func (c controls) Shutdown() { c.loop.post(shutdown{}) }

// shutdown requests a stop, as the first of the stop signals would.
type shutdown struct{}

func (shutdown) deliverTo(l *loop) { l.signal(l.cfg.StopOn[0]) }

func (c controls) Hold(ctx context.Context, program string) error {
	return c.command(ctx, machine.AdminCommand{Verb: model.VerbHold, Program: program})
}

func (c controls) Resume(ctx context.Context, program string) error {
	return c.command(ctx, machine.AdminCommand{Verb: model.VerbResume, Program: program})
}

func (c controls) Signal(ctx context.Context, program string, sig syscall.Signal) error {
	return c.command(ctx, machine.AdminCommand{Verb: model.VerbSignal, Program: program, Signal: sig})
}

// command returns an error if a command was not carried out. Like supervisorctl, it does not mind how a stop ended.
func (c controls) command(ctx context.Context, command machine.AdminCommand) error {
	if err := c.loop.outer.Consult(command.Verb, command.Program); err != nil {
		c.Log(model.Error, command.Program, err.Error())
		return err
	}
	return problemOf(ctx, c.ask(ctx, command))
}

func problemOf(ctx context.Context, reply machine.Reply) error {
	if reply.Problem != "" {
		return cmp.Or(ctx.Err(), errors.New(reply.Problem))
	}
	return nil
}

// ask gives the machine a command, and waits for its reply. The command stands even if ctx ends first.
func (c controls) ask(ctx context.Context, command machine.AdminCommand) machine.Reply {
	return c.await(ctx, func(l *loop, ticket machine.Ticket) {
		command.Ticket = ticket
		l.dispatch(command)
	})
}

// await has begin run on the loop, and waits for the reply that bears its ticket.
func (c controls) await(ctx context.Context, begin func(*loop, machine.Ticket)) machine.Reply {
	replies := make(chan machine.Reply, 1)
	c.loop.post(adminCommand{begin, replies})
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		return machine.Reply{Problem: ctx.Err().Error()}
	case <-c.loop.done:
	}
	if len(replies) > 0 { // it came with the loop's last step
		return <-replies
	}
	return machine.Reply{Problem: containerEnding}
}

// adminCommand is an administrator's command, with the place for its reply.
type adminCommand struct {
	begin func(*loop, machine.Ticket)
	reply chan<- machine.Reply
}

func (m adminCommand) deliverTo(l *loop) { m.begin(l, l.adminCommands.await(m.reply)) }

// adminCommands pairs the machine's replies with those who wait for them.
type adminCommands struct {
	last    machine.Ticket
	waiting map[machine.Ticket]chan<- machine.Reply
	replies []machine.Reply // of the present step
}

func (a *adminCommands) await(reply chan<- machine.Reply) machine.Ticket {
	if a.waiting == nil {
		a.waiting = map[machine.Ticket]chan<- machine.Reply{}
	}
	a.last++
	a.waiting[a.last] = reply
	return a.last
}

func (a *adminCommands) sendReplies() {
	for _, reply := range a.replies {
		if waiter := a.waiting[reply.Ticket]; waiter != nil {
			waiter <- reply
			delete(a.waiting, reply.Ticket)
		}
	}
	a.replies = nil
}
