package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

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
	outer, err := control.DeferToOuter(l.cfg)
	if err != nil {
		l.warnAndCount(model.ControlErrors, "",
			fmt.Sprintf("cannot report to the outer candor (%v), so a failure here may not end the container", err))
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
			l.dispatch(machine.NestedPresence{})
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
	l.dispatch(machine.NestedPresence{Gone: true})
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
			l.dispatch(machine.NestedUnavailable) // A database that has been drained need not answer its checks.
			r = wrapper.run
		}
	})
	if r == nil {
		return
	}
	defer l.post(func() { l.dispatch(l.inner.state()) }) // The inner candor's real state replaces NestedUnavailable.
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	done := make(chan struct{})
	l.background.Go(func() {
		defer close(done)
		l.runPreStop(ctx, r)
	})
	var clock background.PauseAwareClock
	clock.SetDeadline(model.Deadline(clock.Now(), r.cfg.Stop.PreStopTimeout))
	if _, finished := background.ReceiveBeforeDeadline(ctx, &clock, done); !finished && ctx.Err() == nil {
		l.warnAndCount(model.PreStopErrors, r.cfg.Name,
			"the pre-stop command did not finish within its --pre-stop-timeout, and the stop goes on without it")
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
		if wrapper := l.programs.only(); wrapper != nil && wrapper.guard != nil && l.inner.hasMainIn(request.Program, model.Held) {
			guarded = wrapper.cfg
		}
	})
	if guarded == nil {
		return ""
	}
	guard := datadir.NewGuard(guarded.Data, nil, l.volumeWarner(guarded))
	if err := guard.Preflight(l.readDataHistory(guarded.Data.Dir).state); err != nil {
		return fmt.Sprintf("the database stays held: %v", err)
	}
	return ""
}

// innerRecorder is the history that an inner candor's programs go into. It is a *record.Recorder, except in tests.
type innerRecorder interface {
	Started(model.ProgramStart)
	Ready(program string)
	Ended(model.ProgramEnd)
	CloseRun(program string)
	ReopenRun(program string)
}

// innerCandor is what a candor knows of a nested candor further down its process tree.
// The zero value means that there is none. The loop owns it.
type innerCandor struct {
	pid      int                   // 0 unless an inner candor is connected
	wrapper  string                // the outer candor's only program, whose command has started the inner candor
	programs []model.ProgramStatus // as the inner candor last reported them
	joins    int                   // how many inner candors have connected; more than one if the wrapper was restarted
}

func (in *innerCandor) join(pid int, wrapper string) {
	*in = innerCandor{pid: pid, wrapper: wrapper, joins: in.joins + 1}
}

// leave marks the inner candor's programs as exited, once its connection has closed.
func (in *innerCandor) leave() {
	in.pid = 0
	for i, p := range in.programs {
		if p.State != model.Exited {
			in.programs[i] = model.ProgramStatus{
				Name: p.Name, Main: p.Main, State: model.Exited, Restarts: p.Restarts, NotLive: "exited", NotReady: "exited",
			}
		}
	}
}

// applyReport records a report from the inner candor, and returns the events for the state machine.
func (in *innerCandor) applyReport(report control.Report, recorder innerRecorder) (events []machine.Event) {
	if report.Programs != nil {
		in.programs = report.Programs
	}
	for _, p := range report.Programs {
		if p.Ready {
			recorder.Ready(p.Name)
		}
	}
	if report.Started != nil {
		in.recordStart(*report.Started, recorder)
	}
	if report.Ended != nil {
		recorder.Ended(*report.Ended)
	}
	if report.ContainerGoesOn { // The inner candor was a daemon and has been shut down, but the wrapper goes on.
		for _, p := range in.programs {
			recorder.CloseRun(p.Name)
		}
		recorder.ReopenRun(in.wrapper)
		in.programs = nil
		return []machine.Event{machine.NestedDetached{}}
	}
	if report.Verdict != nil {
		events = append(events, machine.NestedEnding{Ending: *report.Verdict})
	}
	return append(events, in.state())
}

// state tells the machine whether the inner candor's main programs should be answering checks.
func (in *innerCandor) state() machine.NestedState {
	switch {
	case in.hasMainIn("", model.Held):
		return machine.NestedHeld
	case in.hasMainIn("", model.Starting, model.Stopping, model.Backoff):
		return machine.NestedUnavailable
	}
	return machine.NestedServing
}

func (in *innerCandor) recordStart(start model.ProgramStart, recorder innerRecorder) {
	if start.First && start.Open.Name == in.wrapper {
		return // The wrapper has the same name, and its start has been counted.
	}
	if start.Main {
		recorder.CloseRun(in.wrapper) // A kill of the container is the database's ending, and not the wrapper's.
	}
	start.First = start.First && in.joins == 1
	recorder.Started(start)
}

// runsMain reports whether the inner candor's main program of that name is up. An empty name matches any main program.
func (in *innerCandor) runsMain(name string) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && p.PID != 0 && p.State != model.Stopping
	})
}

// hasMainIn reports whether the inner candor's main program of that name is in one of the states. An empty name matches any main program.
func (in *innerCandor) hasMainIn(name string, states ...model.State) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && slices.Contains(states, p.State)
	})
}

// merge returns the outer candor's programs and the inner candor's. An inner program with the wrapper's name replaces the wrapper.
func (in *innerCandor) merge(own []model.ProgramStatus) []model.ProgramStatus {
	if len(in.programs) == 0 {
		return own
	}
	wrapper := &own[0] // A candor that has an inner one runs a single program.
	if in.pid == 0 && wrapper.State != model.Stopping && wrapper.State != model.Exited {
		in.programs = nil // The inner candor belonged to an earlier run of the wrapper.
		return own
	}
	if in.hasMainIn("", model.Held) {
		wrapper.NotStarted = ""
	}
	i := slices.IndexFunc(in.programs, func(p model.ProgramStatus) bool { return p.Name == wrapper.Name })
	if i < 0 {
		return slices.Concat(own, in.programs)
	}
	merged := slices.Clone(in.programs)
	mergeWrapper(&merged[i], *wrapper)
	return merged
}

// mergeWrapper adds a wrapper's checks and probe failures to the inner program of the same name.
func mergeWrapper(p *model.ProgramStatus, wrapper model.ProgramStatus) {
	p.NotStarted = cmp.Or(p.NotStarted, wrapper.NotStarted)
	p.NotLive = cmp.Or(p.NotLive, wrapper.NotLive)
	p.NotReady = cmp.Or(p.NotReady, wrapper.NotReady)
	if p.State == model.Held { // The wrapper's checks cannot know that the database is down on purpose.
		p.NotStarted, p.NotLive = "", ""
	}
	p.Ready, p.DataDirUp = p.NotReady == "", cmp.Or(p.DataDirUp, wrapper.DataDirUp)
	p.Checks = slices.Clone(p.Checks)
	for _, check := range wrapper.Checks {
		if !slices.ContainsFunc(p.Checks, func(c model.CheckStatus) bool { return c.Name == check.Name && c.Probe == check.Probe }) {
			p.Checks = append(p.Checks, check)
		}
	}
}
