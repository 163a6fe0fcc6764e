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

// controls carries requests to the loop, the one goroutine that owns the supervisor's state. They come from subcommands such as `candor
// status`, over a Unix socket, or from a front end (candor's imitation of another tool, such as supervisord). Its methods run on the
// callers' goroutines.
type controls struct{ loop *loop }

// containerIsEnding is the reply to a request that comes after the loop has ended.
const containerIsEnding = "the container is ending"

func (c controls) Status() *model.Status { return c.loop.shared.Latest.Load() }

func (c controls) Log(level model.Level, program, text string) {
	c.loop.log.Print(level, program, text)
}

func (c controls) Announce(level model.Level, text string) { c.loop.log.PrintAlways(level, text) }

func (c controls) SetLogLevel(level model.Level) { c.loop.log.SetLevel(level) }

// Shutdown stops the container, as if candor had received the first of the signals that it stops on.
func (c controls) Shutdown() { c.loop.post(func() { c.loop.dispatchSignal(c.loop.cfg.StopOn[0]) }) }

func (c controls) Hold(ctx context.Context, program string) error {
	return c.frontendRequest(ctx, machine.AdminRequest{Verb: model.VerbHold, Program: program})
}

func (c controls) Resume(ctx context.Context, program string) error {
	return c.frontendRequest(ctx, machine.AdminRequest{Verb: model.VerbResume, Program: program})
}

func (c controls) Signal(ctx context.Context, program string, sig syscall.Signal) error {
	return c.frontendRequest(ctx, machine.AdminRequest{Verb: model.VerbSignal, Program: program, Signal: sig})
}

func (c controls) Add(ctx context.Context, programs []*model.Program, before string) error {
	return replyError(ctx, c.awaitReply(ctx, func(ticket machine.Ticket) {
		c.loop.dispatch(machine.AddPrograms{Ticket: ticket, Programs: programs, Before: before})
	}))
}

func (c controls) Remove(ctx context.Context, names []string) error {
	l := c.loop
	return replyError(ctx, c.awaitReply(ctx, func(ticket machine.Ticket) {
		// The only program has started a second candor, whose reports to this one need that program to stay configured.
		if l.nested.pid != 0 {
			l.perform(machine.Reply{Ticket: ticket, Problem: "a nested candor still reports to this one; stop it first"})
			l.pendingRequests.sendReplies()
			return
		}
		l.nested = nestedCandor{}
		l.dispatch(machine.RemovePrograms{Ticket: ticket, Names: names})
	}))
}

// frontendRequest has the state machine hold (stop and keep down), resume or signal a program, and returns an error if it refuses. As with
// `supervisorctl stop`, a program that fails while it stops is no error.
func (c controls) frontendRequest(ctx context.Context, command machine.AdminRequest) error {
	if err := c.loop.outer.PrepareAdminRequest(command.Verb, command.Program); err != nil {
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

// execute gives the state machine a request, and waits for the reply. The request is carried out even if ctx ends first.
func (c controls) execute(ctx context.Context, command machine.AdminRequest) machine.Reply {
	return c.awaitReply(ctx, func(ticket machine.Ticket) {
		command.Ticket = ticket
		c.loop.dispatch(command)
	})
}

// awaitReply runs begin on the loop with a new ticket (a request's serial number), and waits for the reply that carries that ticket.
func (c controls) awaitReply(ctx context.Context, begin func(machine.Ticket)) machine.Reply {
	replies := make(chan machine.Reply, 1)
	c.loop.post(func() { begin(c.loop.pendingRequests.newTicket(replies)) })
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		return machine.Reply{Problem: ctx.Err().Error()}
	case <-c.loop.done:
	}
	if len(replies) > 0 { // The loop replied just before it ended, and select chose done.
		return <-replies
	}
	return machine.Reply{Problem: containerIsEnding}
}

// pendingRequests pairs the machine's replies with the goroutines that wait for them. The loop owns it.
type pendingRequests struct {
	lastTicket machine.Ticket
	waiting    map[machine.Ticket]chan<- machine.Reply
	replies    []machine.Reply // sent only once `candor status` would show the outcome of their requests
}

func (a *pendingRequests) newTicket(reply chan<- machine.Reply) machine.Ticket {
	if a.waiting == nil {
		a.waiting = map[machine.Ticket]chan<- machine.Reply{}
	}
	a.lastTicket++
	a.waiting[a.lastTicket] = reply
	return a.lastTicket
}

func (a *pendingRequests) sendReplies() {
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
		return c.answerAdminRequest(ctx, request)
	}
	c.loop.shared.RunOnDemandChecks()
	status := c.Status()
	stateDir, _ := filepath.Abs(cmp.Or(c.loop.cfg.StateDir, model.DefaultStateDir))
	return control.Response{Status: status, History: status.History, StateDir: stateDir}
}

// answerAdminRequest holds, resumes, restarts or signals the program that a request names, or else each main program (one whose end ends
// the container) in turn. If a nested candor (a descendant of this one) runs the database, the response gives that candor's pid, so that
// the client repeats the request there.
func (c controls) answerAdminRequest(ctx context.Context, request control.Request) control.Response {
	l := c.loop
	var nestedPID int
	var names []string
	if !l.call(func() { nestedPID, names = l.nested.pid, l.programs.mainNames() }) {
		return control.Response{Error: containerIsEnding}
	}
	switch {
	case nestedPID != 0:
		l.preStopForNested(request)
		return control.Response{NestedPID: nestedPID, Error: l.refusalForNested(request)}
	case request.Program != "":
		names = []string{request.Program}
	case names == nil:
		return control.Response{Error: "no program is main; name one from candor status"}
	case request.Verb == model.VerbHold:
		slices.Reverse(names) // Programs stop in the reverse of their start order.
	}
	// The work goes on if the client leaves, or a Ctrl-C would leave some programs held and some not.
	outcome := make(chan control.Response, 1)
	l.background.Go(func() {
		response := control.Response{Error: internalErrorText}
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

// executeEach applies a request to each named program. It gives up at a refusal, but goes on if a program fails while it stops.
func (c controls) executeEach(names []string, request control.Request) (response control.Response) {
	var problems []string
	for _, name := range names {
		reply := c.execute(context.Background(), machine.AdminRequest{Verb: request.Verb, Program: name, Signal: request.Signal})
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
