package supervisor

import (
	"cmp"
	"slices"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// innerRecorder is the history that an inner candor's programs go into.
type innerRecorder interface {
	Started(model.ProgramStart)
	Ready(program string)
	Ended(model.ProgramEnd)
	Release(program string)
	Reopen(program string)
}

// innerCandor is what a candor knows of the one below it. One goroutine owns it, and
// the zero Inner stands for none. The command that leads to it is its wrapper.
type innerCandor struct {
	pid      int // 0 unless one is linked now
	wrapper  string
	programs []model.ProgramStatus
	joins    int // more than one, if the wrapper was restarted
}

// PID returns the inner candor's pid, or 0.
func (in *innerCandor) PID() int { return in.pid }

// Join takes note of a new inner candor, and returns the event for the state machine.
func (in *innerCandor) Join(pid int, wrapper string) machine.Event {
	*in = innerCandor{pid: pid, wrapper: wrapper, joins: in.joins + 1}
	return machine.Nested{}
}

// Leave takes note that the link has closed, and returns the event for the state machine.
func (in *innerCandor) Leave() machine.Event {
	in.pid = 0
	for i, p := range in.programs {
		if p.State != model.Exited {
			in.programs[i] = model.ProgramStatus{Name: p.Name, Main: p.Main, State: model.Exited, Restarts: p.Restarts, NotLive: "exited", NotReady: "exited"}
		}
	}
	return machine.Nested{Gone: true}
}

// Hear records a report, and returns the events for the state machine.
func (in *innerCandor) Hear(report control.Report, recorder innerRecorder) (events []machine.Event) {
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
	if report.Parting {
		for _, p := range in.programs {
			recorder.Release(p.Name)
		}
		recorder.Reopen(in.wrapper)
		in.programs = nil
		return []machine.Event{machine.NestedParted{}}
	}
	if report.Verdict != nil {
		events = append(events, machine.Verdict{Ending: *report.Verdict})
	}
	return append(events, in.state())
}

func (in *innerCandor) state() machine.NestedState {
	switch {
	case in.mainIs(model.Held):
		return machine.NestedHeld
	case in.mainIs(model.Starting, model.Stopping, model.Backoff):
		return machine.NestedSilent
	}
	return machine.NestedServing
}

func (in *innerCandor) recordStart(start model.ProgramStart, recorder innerRecorder) {
	if start.First && start.Open.Name == in.wrapper {
		return // it was counted as the wrapper's start
	}
	if start.Main {
		recorder.Release(in.wrapper) // a silent death is the database's, not its wrapper's
	}
	start.First = start.First && in.joins == 1
	recorder.Started(start)
}

// RunsMain reports whether the inner candor has a main program that is up, with that name unless it is empty.
func (in *innerCandor) RunsMain(name string) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && p.PID != 0 && p.State != model.Stopping
	})
}

// HoldsMain reports whether the inner candor has a main program that is held, with that name unless it is empty.
func (in *innerCandor) HoldsMain(name string) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool {
		return p.Main && (name == "" || name == p.Name) && p.State == model.Held
	})
}

func (in *innerCandor) mainIs(states ...model.State) bool {
	return slices.ContainsFunc(in.programs, func(p model.ProgramStatus) bool { return p.Main && slices.Contains(states, p.State) })
}

// Merge adds the inner candor's programs to this one's. Where one has its wrapper's name, the wrapper gives way.
func (in *innerCandor) Merge(own []model.ProgramStatus) []model.ProgramStatus {
	if len(in.programs) == 0 {
		return own
	}
	wrapper := &own[0] // a candor that has an inner one runs a single command
	if in.pid == 0 && wrapper.State != model.Stopping && wrapper.State != model.Exited {
		in.programs = nil // they were those of an earlier run
		return own
	}
	if in.mainIs(model.Held) {
		wrapper.NotStarted = ""
	}
	i := slices.IndexFunc(in.programs, func(p model.ProgramStatus) bool { return p.Name == wrapper.Name })
	if i < 0 {
		return slices.Concat(own, in.programs)
	}
	merged := slices.Clone(in.programs)
	absorb(&merged[i], *wrapper)
	return merged
}

// absorb adds the checks and objections of a wrapper that goes by the same name.
func absorb(p *model.ProgramStatus, wrapper model.ProgramStatus) {
	p.NotStarted, p.NotLive, p.NotReady = cmp.Or(p.NotStarted, wrapper.NotStarted), cmp.Or(p.NotLive, wrapper.NotLive), cmp.Or(p.NotReady, wrapper.NotReady)
	if p.State == model.Held { // the wrapper's checks cannot know that silence is intended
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
