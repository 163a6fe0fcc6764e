package supervisor

import (
	"cmp"
	"slices"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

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
	if report.Parting { // The inner candor was a daemon and has been shut down, but the wrapper goes on.
		for _, p := range in.programs {
			recorder.CloseRun(p.Name)
		}
		recorder.ReopenRun(in.wrapper)
		in.programs = nil
		return []machine.Event{machine.NestedParted{}}
	}
	if report.Verdict != nil {
		events = append(events, machine.Verdict{Ending: *report.Verdict})
	}
	return append(events, in.state())
}

// state tells the machine whether the inner candor's main programs should be answering checks.
func (in *innerCandor) state() machine.NestedState {
	switch {
	case in.hasMainIn(model.Held):
		return machine.NestedHeld
	case in.hasMainIn(model.Starting, model.Stopping, model.Backoff):
		return machine.NestedSilent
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

// holdsMain reports whether the inner candor's main program of that name is held. An empty name matches any main program.
func (in *innerCandor) holdsMain(name string) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && p.State == model.Held
	})
}

func (in *innerCandor) hasMainIn(states ...model.State) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool { return p.Main && slices.Contains(states, p.State) })
}

// merge returns the outer candor's programs together with the inner candor's. An inner program with the wrapper's name replaces the wrapper.
func (in *innerCandor) merge(own []model.ProgramStatus) []model.ProgramStatus {
	if len(in.programs) == 0 {
		return own
	}
	wrapper := &own[0] // A candor that has an inner one runs a single program.
	if in.pid == 0 && wrapper.State != model.Stopping && wrapper.State != model.Exited {
		in.programs = nil // The inner candor belonged to an earlier run of the wrapper.
		return own
	}
	if in.hasMainIn(model.Held) {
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
