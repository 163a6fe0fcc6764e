package machine

import (
	"slices"

	"github.com/candor-init/candor/exitcode"
)

// This file chooses which ending (a reason and an exit code) the container exits with. Each program's own comes from ending_decide.go.
// A main program is one whose end ends the container.

// retire handles a program that will not start again by itself. If it is a main program, candor begins to stop all the others.
// The container then exits with the first failure among the main programs, or else with the first of their endings.
func (m *Machine) retire(p *program) {
	p.transition(exited)
	m.replyToAll(&p.awaitingStart, Reply{Problem: "the container is ending"})
	if !p.cfg.Main {
		return
	}
	m.beginClosing(p.cfg.Name + " had ended")
	later := m.programs[slices.Index(m.programs, p)+1:]
	if !slices.ContainsFunc(later, func(other *program) bool { return other.cfg.Main && other.hasRun() }) {
		// Programs are stopped in reverse order, so the time limit for the non-main programs before p starts only here.
		m.closing.nonMainSince = m.now
	}
	if first := m.closing.ending; first == nil || !first.Reason.Failure() && p.lastEnding.Reason.Failure() {
		m.closing.ending = p.lastEnding
	}
}

// closeIfAllDown ends a container with no main program once nothing runs and a program has failed. The container exits with that failure.
func (m *Machine) closeIfAllDown() {
	if m.cfg.Traits.OutliveFailures || slices.ContainsFunc(m.programs, (*program).isMain) {
		return
	}
	var failure *exitcode.Ending
	for _, p := range m.programs {
		if p.cfg.Traits.Auxiliary {
			continue
		}
		if p.state != exited && (p.state != held || p.starts > 0) {
			return
		}
		if p.lastEnding != p.ignoredEnding && p.lastEnding.Reason.Failure() {
			failure = p.lastEnding
		}
	}
	if failure != nil {
		m.beginClosing("nothing runs any more")
		m.closing.ending = failure
	}
}

// finish emits the container's ending. killed names the processes that belonged to no program and needed SIGKILL, or is empty.
// Any such process turns a success into a failure.
func (m *Machine) finish(killed string) {
	story := exitcode.Story{Event: "all programs were stopped (" + m.closing.detail + ")"}
	ending := exitcode.Ending{Reason: exitcode.Stopped}.WithStory(story)
	if m.closing.ending != nil {
		ending = *m.closing.ending
	}
	if killed != "" && !ending.Reason.Failure() {
		lead := m.leadProgram()
		facts := exitcode.Facts{Program: "the last program", Uptime: lead.lastUptime, Killed: killed}
		ending = lead.cfg.Exit.Map.Apply(exitcode.Policy{}.Decide(facts))
	}
	m.phase = finished
	m.emit(Finish{ending})
}
