package supervisor

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// Two candors are nested when an entry script that runs under one starts another, say as a stand-in for supervisord.
// The inner candor reports to the outer one, which keeps the history, the pre-stop command and the data directory's guard.

// joinOuter connects to an outer candor, if there is one, and drops the settings that the outer one carries out.
func (l *loop) joinOuter() {
	outer, err := control.Yield(l.cfg)
	if err != nil {
		l.warnAndCount(model.ControlErrors, "", fmt.Sprintf("cannot report to the outer candor (%v), so a failure here may not end the container", err))
	}
	l.outer = outer
}

// Join accepts an inner candor, and returns the function that reads its reports.
func (c controls) Join(pid int) (listen func(io.Reader), err error) {
	l, accepted := c.loop, false
	l.call(func() {
		if wrapper := l.programs.only(); wrapper != nil && l.inner.pid == 0 {
			accepted = true
			l.inner.join(pid, wrapper.cfg.Name)
			l.dispatch(machine.Nested{})
		}
	})
	if !accepted {
		return nil, errors.New("it takes reports from one nested candor, and only while it runs a single command")
	}
	return func(reports io.Reader) {
		defer l.post(l.innerLeft)
		control.ReadReports(reports, func(report control.Report) { l.post(func() { l.innerReported(report) }) })
	}, nil
}

func (l *loop) innerReported(report control.Report) {
	if report.Started != nil && report.Started.Main {
		l.terminationLog.SetProgram(report.Started.Open.Name)
	}
	for _, event := range l.inner.applyReport(report, l.recorder) {
		l.dispatch(event)
	}
}

func (l *loop) innerLeft() {
	l.inner.leave()
	l.countOOMKills()
	l.dispatch(machine.Nested{Gone: true})
}

// preStopForInner runs the pre-stop command ahead of a hold or restart that the inner candor will carry out. The inner
// candor has left the pre-stop command to this one, and would otherwise stop the database without it. It runs off the loop.
func (l *loop) preStopForInner(request control.Request) {
	if request.Verb != model.VerbHold && request.Verb != model.VerbRestart {
		return
	}
	var r *run
	l.call(func() {
		wrapper := l.programs.only()
		if wrapper != nil && wrapper.cfg.Stop.PreStop != nil && !l.stopRequested && l.inner.runsMain(request.Program) {
			l.dispatch(machine.NestedSilent) // A database that has been drained need not answer its checks.
			r = wrapper.run
		}
	})
	if r == nil {
		return
	}
	defer l.post(func() { l.dispatch(l.inner.state()) }) // The inner candor's real state replaces NestedSilent.
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	done := make(chan struct{})
	l.background.Go(func() {
		defer close(done)
		l.runPreStop(ctx, r)
	})
	var clock background.Clock
	clock.SetAlarm(model.Deadline(clock.Now(), r.cfg.Stop.PreStopTimeout))
	if _, finished := background.AwaitUnpaused(ctx, &clock, done); !finished && ctx.Err() == nil {
		l.warnAndCount(model.PreStopErrors, r.cfg.Name, "the pre-stop command did not finish within its --pre-stop-timeout, and the stop goes on without it")
	}
}

// admitForInner says why the inner candor must not start its database after a hold, or else returns "". The data may have
// been replaced during the hold, and the inner candor has left the guard of --data-dir to this one. It runs off the loop.
func (l *loop) admitForInner(request control.Request) (problem string) {
	if request.Verb != model.VerbResume && request.Verb != model.VerbRestart {
		return ""
	}
	var guarded *model.Program
	l.call(func() {
		if wrapper := l.programs.only(); wrapper != nil && wrapper.guard != nil && l.inner.holdsMain(request.Program) {
			guarded = wrapper.cfg
		}
	})
	if guarded == nil {
		return ""
	}
	guard := datadir.NewGuard(guarded.Data, nil, l.volumeWarner(guarded))
	if err := guard.Foresee(l.readDataHistory(guarded.Data.Dir).state); err != nil {
		return fmt.Sprintf("the database stays held: %v", err)
	}
	return ""
}
