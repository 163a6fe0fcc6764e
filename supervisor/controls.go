package supervisor

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
)

// controls is the loop as the local socket and a front end see it, from their own goroutines.
type controls struct{ loop *loop }

var errEnded = errors.New("the container is ending")

func (c controls) Snapshot() *status.Snapshot { return c.loop.shared.Snapshot.Load() }

func (c controls) Log(level model.Level, program, text string) {
	c.loop.log.Print(level, program, text)
}

func (c controls) Shutdown() { c.loop.post(shutdown{}) }

// shutdown requests a stop, as the first of the stop signals would.
type shutdown struct{}

func (shutdown) deliverTo(l *loop) { l.signal(l.cfg.StopOn[0]) }

func (c controls) Hold(ctx context.Context, program string) error {
	return c.command(ctx, lifecycle.AdminCommand{Verb: lifecycle.Hold, Program: program})
}

func (c controls) Resume(ctx context.Context, program string) error {
	return c.command(ctx, lifecycle.AdminCommand{Verb: lifecycle.Resume, Program: program})
}

func (c controls) Signal(ctx context.Context, program string, sig syscall.Signal) error {
	return c.command(ctx, lifecycle.AdminCommand{Verb: lifecycle.SendSignal, Program: program, Signal: sig})
}

// command gives the machine a command, and waits for its reply. The command stands even if ctx ends first.
func (c controls) command(ctx context.Context, command lifecycle.AdminCommand) error {
	reply := make(chan error, 1)
	c.loop.post(adminCommand{command, reply})
	select {
	case err := <-reply:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.loop.done:
	}
	if len(reply) > 0 { // it came with the loop's last step
		return <-reply
	}
	return errEnded
}

// adminCommand is an administrator's command, with the place for its reply.
type adminCommand struct {
	command lifecycle.AdminCommand
	reply   chan<- error
}

func (m adminCommand) deliverTo(l *loop) {
	m.command.Ticket = l.adminCommands.await(m.reply)
	l.dispatch(m.command)
}

// adminCommands pairs the machine's replies with those who wait for them.
type adminCommands struct {
	last    lifecycle.Ticket
	waiting map[lifecycle.Ticket]chan<- error
	replies []lifecycle.Reply // of the present step
}

func (a *adminCommands) await(reply chan<- error) lifecycle.Ticket {
	if a.waiting == nil {
		a.waiting = map[lifecycle.Ticket]chan<- error{}
	}
	a.last++
	a.waiting[a.last] = reply
	return a.last
}

func (a *adminCommands) sendReplies() {
	for _, reply := range a.replies {
		var err error
		if reply.Problem != "" {
			err = errors.New(reply.Problem)
		}
		if waiter := a.waiting[reply.Ticket]; waiter != nil {
			waiter <- err
			delete(a.waiting, reply.Ticket)
		}
	}
	a.replies = nil
}

// Answer serves a subcommand.
func (c controls) Answer(ctx context.Context, request control.Request) control.Response {
	switch {
	case request.Probe != "":
		return control.Response{Problem: strings.Join(c.loop.shared.Ask(request.Probe), "\n")}
	case request.Verb != "":
		return c.carryOut(ctx, request)
	}
	snapshot := c.Snapshot()
	stateDir, _ := filepath.Abs(cmp.Or(c.loop.cfg.StateDir, model.DefaultStateDir))
	return control.Response{Snapshot: snapshot, History: snapshot.History, StateDir: stateDir}
}

// carryOut gives a command to the program that it names, or else to each main one in turn.
func (c controls) carryOut(ctx context.Context, request control.Request) control.Response {
	answer := make(chan targets, 1)
	if !c.loop.post(whichTargets{answer}) {
		return control.Response{Problem: errEnded.Error()}
	}
	found := <-answer
	names := found.mainNames
	switch {
	case found.innerPID != 0:
		return control.Response{Nested: found.innerPID}
	case request.Program != "":
		names = []string{request.Program}
	case names == nil:
		return control.Response{Problem: "no program is main; name one from candor status"}
	case request.Verb == lifecycle.Hold:
		slices.Reverse(names)
	}
	// The work goes on if the client leaves, or a Ctrl-C would leave some programs held and some not.
	outcome := make(chan control.Response, 1)
	c.loop.background.Go(func() {
		response := control.Response{Problem: "candor had an internal error; see its log"}
		defer func() { outcome <- response }()
		response = c.commandEach(names, request)
	})
	select {
	case response := <-outcome:
		return response
	case <-ctx.Done():
		return control.Response{Problem: "the client did not wait for the outcome"}
	}
}

func (c controls) commandEach(names []string, request control.Request) control.Response {
	for _, name := range names {
		if err := c.command(context.Background(), lifecycle.AdminCommand{Verb: request.Verb, Program: name, Signal: request.Signal}); err != nil {
			return control.Response{Problem: err.Error()}
		}
	}
	return control.Response{Programs: names}
}

// whichTargets asks whom a command is meant for.
type whichTargets struct{ answer chan<- targets }

type targets struct {
	innerPID  int // of a nested candor, which then takes all commands
	mainNames []string
}

func (m whichTargets) deliverTo(l *loop) { m.answer <- targets{l.inner.PID(), l.programs.mainNames()} }
