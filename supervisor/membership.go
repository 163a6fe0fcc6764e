package supervisor

import (
	"context"
	"slices"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

func (c controls) Add(ctx context.Context, programs []*model.Program, before string) error {
	return problemOf(ctx, c.await(ctx, func(l *loop, ticket machine.Ticket) {
		l.dispatch(machine.AddPrograms{Ticket: ticket, Programs: programs, Before: before})
	}))
}

func (c controls) Remove(ctx context.Context, names []string) error {
	return problemOf(ctx, c.await(ctx, func(l *loop, ticket machine.Ticket) {
		if l.inner.PID() != 0 { // its news is about a program, which has to be there
			l.perform(machine.Reply{Ticket: ticket, Problem: "a nested candor still reports to this one; stop it first"})
			l.settle(false)
			return
		}
		l.inner = innerCandor{}
		l.dispatch(machine.RemovePrograms{Ticket: ticket, Names: names})
	}))
}

func (l *loop) added(e machine.Added) {
	ps := &l.programs
	ps.add(e.ID, e.Program)
	ps.list = slices.Insert(ps.list[:len(ps.list)-1], e.Position, ps.byID[e.ID])
}

func (l *loop) removed(e machine.Removed) {
	ps := &l.programs
	gone := ps.byID[e.ID]
	delete(ps.byID, e.ID)
	ps.list = slices.DeleteFunc(ps.list, func(p *program) bool { return p == gone })
	l.recorder.Forget(gone.cfg.Name)
	if gone.run != nil {
		l.removedAfterRunning[gone.cfg.Name] = true
	}
}
