package supervisor

import (
	"errors"
	"fmt"
	"slices"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/status"
)

// nesting is candor's tie to another above it, or below it, in the process tree.
type nesting struct {
	outer         *control.Link
	inner         int // its pid
	innerPrograms []status.Program
	joins         int // more than one, if the command was restarted
}

// deferToOuter leaves what a container has only one of to an outer candor, whose variables this one has inherited.
func (l *loop) deferToOuter() {
	if control.Outer() == 0 {
		return
	}
	if l.cfg.Compat.ReportToOuter {
		var err error
		if l.nesting.outer, err = control.JoinOuter(); err != nil {
			l.trouble(status.ControlErrors, "", fmt.Sprintf("cannot report to the outer candor (%v), so a failure here may not end the container", err))
		}
	}
	config.YieldToOuter(l.cfg)
}

// Join admits a nested candor.
func (c controls) Join(pid int) (func(*control.Report), error) {
	l, admitted := c.loop, make(chan bool, 1)
	if !l.post(func() {
		free := l.nesting.inner == 0 && len(l.programs) == 1
		if admitted <- free; free {
			l.nesting.inner, l.nesting.innerPrograms = pid, nil
			l.nesting.joins++
			l.dispatch(lifecycle.Nested{})
		}
	}) || !<-admitted {
		return nil, errors.New("it takes reports from one nested candor, and only while it runs a single command")
	}
	return func(report *control.Report) { l.post(func() { l.hearInner(report) }) }, nil
}

func (l *loop) hearInner(report *control.Report) {
	if report == nil {
		l.nesting.inner = 0
		for i := range l.nesting.innerPrograms {
			p := &l.nesting.innerPrograms[i]
			if p.State != status.Exited {
				*p = status.Program{Name: p.Name, Main: p.Main, State: status.Exited, Restarts: p.Restarts, NotLive: "exited", NotReady: "exited"}
			}
		}
		l.countOOMKills()
		l.dispatch(lifecycle.Nested{Gone: true})
		return
	}
	if report.Programs != nil {
		l.nesting.innerPrograms = report.Programs
		for _, p := range report.Programs {
			if p.Ready {
				l.markReady(p.Name)
			}
		}
	}
	if report.Started != nil {
		l.innerStarted(*report.Started)
	}
	if report.Ended != nil {
		l.recordEnd(*report.Ended)
	}
	if report.Verdict != nil {
		l.dispatch(lifecycle.Verdict{Ending: *report.Verdict})
	}
	l.dispatch(lifecycle.NestedHold(l.nesting.mainIs(status.Starting, status.Stopping, status.Held, status.Backoff)))
}

func (l *loop) innerStarted(start control.Start) {
	wrapper := l.cfg.Programs[0].Name
	if start.First && start.Open.Name == wrapper {
		return // it was counted as the wrapper's start
	}
	if start.Main {
		l.unmark(wrapper) // a silent death is the database's, not its wrapper's
	}
	start.First = start.First && l.nesting.joins == 1
	l.recordStart(start)
}

func (n *nesting) mainIs(states ...status.State) bool {
	return slices.ContainsFunc(n.innerPrograms, func(p status.Program) bool { return p.Main && slices.Contains(states, p.State) })
}

// merge adds the nested candor's programs. Where one has its wrapper's name, the wrapper gives way.
func (n *nesting) merge(own []status.Program) []status.Program {
	if n.inner == 0 && own[0].State != status.Stopping && own[0].State != status.Exited {
		n.innerPrograms = nil // they were those of an earlier run
	}
	if len(n.innerPrograms) == 0 {
		return own
	}
	if n.mainIs(status.Held) {
		own[0].NotStarted = ""
	}
	i := slices.IndexFunc(n.innerPrograms, func(p status.Program) bool { return p.Name == own[0].Name })
	if i < 0 {
		return slices.Concat(own, n.innerPrograms)
	}
	merged := slices.Clone(n.innerPrograms)
	merged[i].Absorb(own[0])
	return merged
}
