package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// Answer serves a subcommand.
func (c controls) Answer(ctx context.Context, request control.Request) control.Response {
	switch {
	case request.Probe != "":
		return control.Response{Problem: strings.Join(c.loop.shared.AnswerProbe(request.Probe), "\n")}
	case request.Verb != "":
		return c.carryOut(ctx, request)
	}
	c.loop.shared.RunOnDemandChecks()
	snapshot := c.Status()
	stateDir, _ := filepath.Abs(cmp.Or(c.loop.cfg.StateDir, model.DefaultStateDir))
	return control.Response{Status: snapshot, History: snapshot.History, StateDir: stateDir}
}

// carryOut gives a command to the program that it names, or else to each main one in turn.
func (c controls) carryOut(ctx context.Context, request control.Request) control.Response {
	answer := make(chan targets, 1)
	if !c.loop.post(whichTargets{answer}) {
		return control.Response{Problem: containerEnding}
	}
	found := <-answer
	names := found.mainNames
	switch {
	case found.innerPID != 0:
		c.loop.drainForInner(request)
		return control.Response{Nested: found.innerPID, Problem: c.loop.admitForInner(request)}
	case request.Program != "":
		names = []string{request.Program}
	case names == nil:
		return control.Response{Problem: "no program is main; name one from candor status"}
	case request.Verb == model.VerbHold:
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

// commandEach gives up at a program that refuses, but goes on past one whose stop failed.
func (c controls) commandEach(names []string, request control.Request) (response control.Response) {
	var problems []string
	for _, name := range names {
		reply := c.ask(context.Background(), machine.AdminCommand{Verb: request.Verb, Program: name, Signal: request.Signal})
		if reply.Problem != "" {
			problems = append(problems, reply.Problem)
			break
		}
		if reply.Failure == "" {
			response.Programs = append(response.Programs, name)
		} else {
			problems = append(problems, fmt.Sprintf("the %s of %s was carried out, but its stop was not clean: %s", request.Verb, name, strings.TrimPrefix(reply.Failure, "candor: ")))
		}
	}
	response.Problem = strings.Join(problems, "\n")
	return response
}

// whichTargets asks whom a command is meant for.
type whichTargets struct{ answer chan<- targets }

type targets struct {
	innerPID  int // of a nested candor, which then takes all commands
	mainNames []string
}

func (m whichTargets) deliverTo(l *loop) { m.answer <- targets{l.inner.PID(), l.programs.mainNames()} }
