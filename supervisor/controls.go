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

// controls is the loop as the control socket and a front end see it, from their own goroutines.
type controls struct{ loop *loop }

var errEnded = errors.New("the container is ending")

func (c controls) Snapshot() *status.Snapshot { return c.loop.board.Snapshot.Load() }

func (c controls) Log(level model.Level, program, text string) {
	c.loop.log.Print(level, program, text)
}

func (c controls) Shutdown() { c.loop.post(func() { c.loop.signal(c.loop.cfg.StopOn[0]) }) }

func (c controls) Hold(ctx context.Context, program string) error {
	return c.order(ctx, lifecycle.AdminCommand{Verb: lifecycle.Hold, Program: program})
}

func (c controls) Resume(ctx context.Context, program string) error {
	return c.order(ctx, lifecycle.AdminCommand{Verb: lifecycle.Resume, Program: program})
}

func (c controls) Signal(ctx context.Context, program string, sig syscall.Signal) error {
	return c.order(ctx, lifecycle.AdminCommand{Verb: lifecycle.SendSignal, Program: program, Signal: sig})
}

func (c controls) order(ctx context.Context, order lifecycle.AdminCommand) error {
	l, reply := c.loop, make(chan string, 1)
	l.post(func() {
		l.lastTicket++
		order.Ticket, l.tickets[l.lastTicket] = l.lastTicket, reply
		l.dispatch(order)
	})
	var problem string
	select {
	case problem = <-reply:
		l.post(func() {}) // by when the snapshot shows the result
	case <-l.done:
		return errEnded
	case <-ctx.Done():
		return ctx.Err()
	}
	if problem != "" {
		return errors.New(problem)
	}
	return nil
}

// Answer serves a subcommand.
func (c controls) Answer(request control.Request) control.Response {
	switch {
	case request.Probe != "":
		return control.Response{Problem: strings.Join(c.loop.board.Ask(request.Probe), "\n")}
	case request.Verb != "":
		return c.carryOut(request)
	}
	snapshot := c.Snapshot()
	stateDir, _ := filepath.Abs(cmp.Or(c.loop.cfg.StateDir, model.DefaultStateDir))
	return control.Response{Snapshot: snapshot, History: snapshot.History, StateDir: stateDir}
}

func (c controls) carryOut(request control.Request) control.Response {
	l, inner := c.loop, make(chan int, 1)
	if !l.post(func() { inner <- l.nesting.inner }) {
		return control.Response{Problem: errEnded.Error()}
	}
	if pid := <-inner; pid != 0 {
		return control.Response{Nested: pid}
	}
	var names []string
	for _, p := range l.cfg.Programs {
		if p.Main {
			names = append(names, p.Name)
		}
	}
	if request.Program != "" {
		names = []string{request.Program}
	} else if names == nil {
		return control.Response{Problem: "no program is main; name one from candor status"}
	}
	if request.Verb == lifecycle.Hold {
		slices.Reverse(names)
	}
	for _, name := range names {
		if err := c.order(context.Background(), lifecycle.AdminCommand{Verb: request.Verb, Program: name, Signal: request.Signal}); err != nil {
			return control.Response{Problem: err.Error()}
		}
	}
	return control.Response{Programs: names}
}
