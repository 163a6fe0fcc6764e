package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// controls is the loop's interface for a front end and for the local socket. Its methods run off the loop.
type controls struct{ loop *loop }

// containerEnding is the reply to a command that comes after the loop has ended.
const containerEnding = "the container is ending"

func (c controls) Status() *model.Status { return c.loop.shared.Latest.Load() }

func (c controls) Log(level model.Level, program, text string) {
	c.loop.log.Print(level, program, text)
}

func (c controls) Announce(level model.Level, text string) { c.loop.log.PrintAlways(level, text) }

func (c controls) SetLogLevel(level model.Level) { c.loop.log.SetLevel(level) }

// Shutdown requests a stop of the container, as the first of its stop signals would.
func (c controls) Shutdown() { c.loop.post(func() { c.loop.dispatchSignal(c.loop.cfg.StopOn[0]) }) }

func (c controls) Hold(ctx context.Context, program string) error {
	return c.frontendCommand(ctx, machine.AdminCommand{Verb: model.VerbHold, Program: program})
}

func (c controls) Resume(ctx context.Context, program string) error {
	return c.frontendCommand(ctx, machine.AdminCommand{Verb: model.VerbResume, Program: program})
}

func (c controls) Signal(ctx context.Context, program string, sig syscall.Signal) error {
	return c.frontendCommand(ctx, machine.AdminCommand{Verb: model.VerbSignal, Program: program, Signal: sig})
}

func (c controls) Add(ctx context.Context, programs []*model.Program, before string) error {
	return replyError(ctx, c.awaitReply(ctx, func(ticket machine.Ticket) {
		c.loop.dispatch(machine.AddPrograms{Ticket: ticket, Programs: programs, Before: before})
	}))
}

func (c controls) Remove(ctx context.Context, names []string) error {
	l := c.loop
	return replyError(ctx, c.awaitReply(ctx, func(ticket machine.Ticket) {
		if l.inner.pid != 0 { // A nested candor's reports belong to the program that started it, so that program has to stay.
			l.perform(machine.Reply{Ticket: ticket, Problem: "a nested candor still reports to this one; stop it first"})
			l.adminCommands.sendReplies()
			return
		}
		l.inner = innerCandor{}
		l.dispatch(machine.RemovePrograms{Ticket: ticket, Names: names})
	}))
}

// frontendCommand returns an error if a command was not carried out. As with supervisorctl, a stop that was not clean is no error.
func (c controls) frontendCommand(ctx context.Context, command machine.AdminCommand) error {
	if err := c.loop.outer.PrepareCommand(command.Verb, command.Program); err != nil {
		c.Log(model.Error, command.Program, err.Error())
		return err
	}
	return replyError(ctx, c.execute(ctx, command))
}

func replyError(ctx context.Context, reply machine.Reply) error {
	if reply.Problem != "" {
		return cmp.Or(ctx.Err(), errors.New(reply.Problem))
	}
	return nil
}

// execute gives the machine a command, and waits for the reply. The command is carried out even if ctx ends first.
func (c controls) execute(ctx context.Context, command machine.AdminCommand) machine.Reply {
	return c.awaitReply(ctx, func(ticket machine.Ticket) {
		command.Ticket = ticket
		c.loop.dispatch(command)
	})
}

// awaitReply runs begin on the loop with a new ticket, and waits for the machine's reply with that ticket.
func (c controls) awaitReply(ctx context.Context, begin func(machine.Ticket)) machine.Reply {
	replies := make(chan machine.Reply, 1)
	c.loop.post(func() { begin(c.loop.adminCommands.newTicket(replies)) })
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		return machine.Reply{Problem: ctx.Err().Error()}
	case <-c.loop.done:
	}
	if len(replies) > 0 { // The reply came with the loop's last step.
		return <-replies
	}
	return machine.Reply{Problem: containerEnding}
}

// adminCommands pairs the machine's replies to commands with the goroutines that wait for them. The loop owns it.
type adminCommands struct {
	lastTicket machine.Ticket
	waiting    map[machine.Ticket]chan<- machine.Reply
	replies    []machine.Reply // made in the current step, and not sent yet
}

func (a *adminCommands) newTicket(reply chan<- machine.Reply) machine.Ticket {
	if a.waiting == nil {
		a.waiting = map[machine.Ticket]chan<- machine.Reply{}
	}
	a.lastTicket++
	a.waiting[a.lastTicket] = reply
	return a.lastTicket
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

// Answer serves a request from a subcommand, such as candor status, probe or hold.
func (c controls) Answer(ctx context.Context, request control.Request) control.Response {
	switch {
	case request.Probe != "":
		return control.Response{Error: strings.Join(c.loop.shared.AnswerProbe(request.Probe), "\n")}
	case request.Verb != "":
		return c.answerCommand(ctx, request)
	}
	c.loop.shared.RunOnDemandChecks()
	status := c.Status()
	stateDir, _ := filepath.Abs(cmp.Or(c.loop.cfg.StateDir, model.DefaultStateDir))
	return control.Response{Status: status, History: status.History, StateDir: stateDir}
}

// answerCommand applies a command to the program that it names, or else to each main program in turn.
// If there is a nested candor, the client is sent on to that one.
func (c controls) answerCommand(ctx context.Context, request control.Request) control.Response {
	l := c.loop
	var innerPID int
	var names []string
	if !l.call(func() { innerPID, names = l.inner.pid, l.programs.mainNames() }) {
		return control.Response{Error: containerEnding}
	}
	switch {
	case innerPID != 0:
		l.preStopForInner(request)
		return control.Response{NestedPID: innerPID, Error: l.admitForInner(request)}
	case request.Program != "":
		names = []string{request.Program}
	case names == nil:
		return control.Response{Error: "no program is main; name one from candor status"}
	case request.Verb == model.VerbHold:
		slices.Reverse(names)
	}
	// The work goes on if the client leaves, or a Ctrl-C would leave some programs held and some not.
	outcome := make(chan control.Response, 1)
	l.background.Go(func() {
		response := control.Response{Error: internalError}
		defer func() { outcome <- response }()
		response = c.executeEach(names, request)
	})
	select {
	case response := <-outcome:
		return response
	case <-ctx.Done():
		return control.Response{Error: "the client did not wait for the outcome"}
	}
}

// executeEach applies a command to each program in turn. It gives up at a refusal, but goes on after a stop that was not clean.
func (c controls) executeEach(names []string, request control.Request) (response control.Response) {
	var problems []string
	for _, name := range names {
		reply := c.execute(context.Background(), machine.AdminCommand{Verb: request.Verb, Program: name, Signal: request.Signal})
		if reply.Problem != "" {
			problems = append(problems, reply.Problem)
			break
		}
		if reply.Failure == "" {
			response.Programs = append(response.Programs, name)
		} else {
			failure := strings.TrimPrefix(reply.Failure, "candor: ")
			problems = append(problems, fmt.Sprintf("the %s of %s was carried out, but its stop was not clean: %s", request.Verb, name, failure))
		}
	}
	response.Error = strings.Join(problems, "\n")
	return response
}
