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

// A candor is nested if it descends from another, the outer candor, as when candor is PID 1 and also replaces the supervisord that the
// entry point runs. The outer candor's one program, here the entry point, is the outer program. The nested candor reports to the outer one,
// which keeps the history of starts and endings, runs the pre-stop command and guards the data directory. joinOuter is the nested candor's
// side; the rest of this file is the outer candor's.
// A main program is one whose end ends the container. "Off the loop" means outside the goroutine that owns l's state.

// joinOuter connects to an outer candor, if there is one, and removes from l.cfg the settings that the outer one carries out.
func (l *loop) joinOuter() {
	outer, err := control.DeferToOuter(l.cfg)
	if err != nil {
		l.warnAndCount(model.ControlErrors, "",
			fmt.Sprintf("cannot report to the outer candor (%v), so a failure here may not end the container", err))
	}
	l.outer = outer
}

// Join accepts a nested candor's connection, and returns the function that reads its reports.
func (c controls) Join(pid int) (listen func(io.Reader), err error) {
	l, accepted := c.loop, false
	l.call(func() {
		if outerProgram := l.programs.only(); outerProgram != nil && l.nested.pid == 0 {
			accepted = true
			l.nested.join(pid, outerProgram.cfg.Name)
			l.dispatch(machine.NestedPresence{})
		}
	})
	if !accepted {
		return nil, errors.New("it takes reports from one nested candor, and only while it runs a single command")
	}
	return func(reports io.Reader) {
		defer l.post(l.handleNestedGone)
		control.ReadReports(reports, func(report control.Report) { l.post(func() { l.handleNestedReport(report) }) })
	}, nil
}

func (l *loop) handleNestedReport(report control.Report) {
	if report.Started != nil && report.Started.Main {
		l.terminationLog.SetProgram(report.Started.Open.Name)
	}
	for _, event := range l.nested.applyReport(report, l.recorder) {
		l.dispatch(event)
	}
}

func (l *loop) handleNestedGone() {
	l.nested.leave()
	l.countOOMKills()
	l.dispatch(machine.NestedPresence{Gone: true})
}

// preStopForNested runs the pre-stop command ahead of a hold (a stop until `candor resume`) or restart that the nested candor will carry
// out. Only the outer candor has that command, so it would otherwise be skipped. It runs off the loop.
func (l *loop) preStopForNested(request control.Request) {
	if request.Verb != model.VerbHold && request.Verb != model.VerbRestart {
		return
	}
	var r *run
	l.call(func() {
		outerProgram := l.programs.only()
		if outerProgram != nil && outerProgram.cfg.Stop.PreStop != nil && !l.stopRequested && l.nested.runsMain(request.Program) {
			l.dispatch(machine.NestedUnavailable) // Excuse failed checks, as the pre-stop command may drain the database.
			r = outerProgram.run
		}
	})
	if r == nil {
		return
	}
	defer l.post(func() { l.dispatch(l.nested.stateEvent()) }) // The nested candor's real state replaces NestedUnavailable.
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

// refusalForNested says why the nested candor must not start its held database again, or else returns "". The data may have
// been replaced during the hold, and only the outer candor checks the --data-dir. It runs off the loop.
func (l *loop) refusalForNested(request control.Request) (problem string) {
	if request.Verb != model.VerbResume && request.Verb != model.VerbRestart {
		return ""
	}
	var guarded *model.Program
	l.call(func() {
		if outerProgram := l.programs.only(); outerProgram != nil && outerProgram.guard != nil && l.nested.hasMainIn(request.Program, model.Held) {
			guarded = outerProgram.cfg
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

// nestedRecorder is the history that a nested candor's programs go into. It is a *record.Recorder, except in tests.
type nestedRecorder interface {
	RecordStart(model.ProgramStart)
	RecordReady(program string)
	RecordEnding(model.ProgramEnd)
	UnlistAsRunning(program string)
	RelistAsRunning(program string)
}

// nestedCandor is what a candor knows of a nested candor further down its process tree.
// The zero value means that there is none. The loop owns it.
type nestedCandor struct {
	pid          int                   // 0 unless a nested candor is connected
	outerProgram string                // the name of the outer candor's only program
	programs     []model.ProgramStatus // as the nested candor last reported them
	joins        int                   // how many nested candors have connected; more than one if the outer program was restarted
}

func (in *nestedCandor) join(pid int, outerProgram string) {
	*in = nestedCandor{pid: pid, outerProgram: outerProgram, joins: in.joins + 1}
}

// leave sets the nested candor's programs to exited, once its connection has closed.
func (in *nestedCandor) leave() {
	in.pid = 0
	for i, p := range in.programs {
		if p.State != model.Exited {
			in.programs[i] = model.ProgramStatus{
				Name: p.Name, Main: p.Main, State: model.Exited, Restarts: p.Restarts, NotLive: "exited", NotReady: "exited",
			}
		}
	}
}

// applyReport records a report from the nested candor, and returns the events for the state machine.
func (in *nestedCandor) applyReport(report control.Report, recorder nestedRecorder) (events []machine.Event) {
	if report.Programs != nil {
		in.programs = report.Programs
	}
	for _, p := range report.Programs {
		if p.Ready {
			recorder.RecordReady(p.Name)
		}
	}
	if report.Started != nil {
		in.recordStart(*report.Started, recorder)
	}
	if report.Ended != nil {
		recorder.RecordEnding(*report.Ended)
	}
	// The nested candor has exited cleanly and the outer program goes on, as when an entry point runs supervisord as a daemon only while it
	// creates the database.
	if report.ContainerGoesOn {
		for _, p := range in.programs {
			recorder.UnlistAsRunning(p.Name)
		}
		recorder.RelistAsRunning(in.outerProgram)
		in.programs = nil
		return []machine.Event{machine.NestedDetached{}}
	}
	if report.FinalEnding != nil {
		events = append(events, machine.NestedEnding{Ending: *report.FinalEnding})
	}
	return append(events, in.stateEvent())
}

// stateEvent returns the event that tells the machine whether the nested candor's main programs should be answering checks.
func (in *nestedCandor) stateEvent() machine.NestedState {
	switch {
	case in.hasMainIn("", model.Held):
		return machine.NestedHeld
	case in.hasMainIn("", model.Starting, model.Stopping, model.Backoff):
		return machine.NestedUnavailable
	}
	return machine.NestedServing
}

func (in *nestedCandor) recordStart(start model.ProgramStart, recorder nestedRecorder) {
	if start.First && start.Open.Name == in.outerProgram {
		return // The outer program's start has been recorded under this name already.
	}
	if start.Main {
		// If the container is killed, the history records an ending for each program listed as running. That should be the database, and not
		// the script that started it.
		recorder.UnlistAsRunning(in.outerProgram)
	}
	start.First = start.First && in.joins == 1
	recorder.RecordStart(start)
}

// runsMain reports whether the nested candor's main program of that name is up. An empty name matches any main program.
func (in *nestedCandor) runsMain(name string) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && p.PID != 0 && p.State != model.Stopping
	})
}

// hasMainIn reports whether the nested candor's main program of that name is in one of the states. An empty name matches any.
func (in *nestedCandor) hasMainIn(name string, states ...model.State) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && slices.Contains(states, p.State)
	})
}

// merge returns the statuses of both candors' programs. A nested program with the outer program's name is combined with it into one.
func (in *nestedCandor) merge(own []model.ProgramStatus) []model.ProgramStatus {
	if len(in.programs) == 0 {
		return own
	}
	outerProgram := &own[0] // An outer candor runs a single program.
	if in.pid == 0 && outerProgram.State != model.Stopping && outerProgram.State != model.Exited {
		in.programs = nil // The nested candor belonged to an earlier run of the outer program.
		return own
	}
	if in.hasMainIn("", model.Held) {
		outerProgram.NotStarted = "" // The start-up probe must pass while the database is down on purpose.
	}
	i := slices.IndexFunc(in.programs, func(p model.ProgramStatus) bool { return p.Name == outerProgram.Name })
	if i < 0 {
		return slices.Concat(own, in.programs)
	}
	merged := slices.Clone(in.programs)
	mergeOuterProgram(&merged[i], *outerProgram)
	return merged
}

// mergeOuterProgram adds the outer program's checks and probe failures to p, the nested program of the same name.
func mergeOuterProgram(p *model.ProgramStatus, outerProgram model.ProgramStatus) {
	p.NotStarted = cmp.Or(p.NotStarted, outerProgram.NotStarted)
	p.NotLive = cmp.Or(p.NotLive, outerProgram.NotLive)
	p.NotReady = cmp.Or(p.NotReady, outerProgram.NotReady)
	if p.State == model.Held { // The database is down on purpose, so the start-up and liveness probes pass whatever the checks say.
		p.NotStarted, p.NotLive = "", ""
	}
	p.Ready, p.DataDirUp = p.NotReady == "", cmp.Or(p.DataDirUp, outerProgram.DataDirUp)
	p.Checks = slices.Clone(p.Checks)
	for _, check := range outerProgram.Checks {
		if !slices.ContainsFunc(p.Checks, func(c model.CheckStatus) bool { return c.Name == check.Name && c.Probe == check.Probe }) {
			p.Checks = append(p.Checks, check)
		}
	}
}
