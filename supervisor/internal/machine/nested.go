package machine

import (
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// nestedCandor is what a run (one start of a program) knows of a second candor among its descendants, as when candor is PID 1 and also
// replaces the supervisord that the entry point runs. Only a container with a single program accepts one, hence m.programs[0] below.
type nestedCandor struct {
	joined bool // the nested candor has connected, and so is expected to report an ending
	state  NestedState
	ending *exitcode.Ending // nil until the nested candor has reported one
}

func (r *run) heldByNested() bool { return r.nested.state == NestedHeld }

func (e NestedPresence) applyTo(m *Machine) {
	switch p := m.programs[0]; {
	case !p.hasRun():
	case !e.Gone:
		p.run.nested.joined = true
		if p.cfg.PIDFile == "" {
			p.run.Servers, p.run.serverExits, p.run.reset = nil, nil, serverReset{} // The nested candor tracks the server itself.
		} else {
			m.log(model.Warn, p, "a nested candor now reports on the database; "+
				"remove --pid-file, or a supervisorctl stop will end the container")
		}
	case p.run.nested.joined && p.trackedAlive():
		m.beginStoppingLeftovers(p) // The nested candor is gone, so stop what remains, such as the scripts between the two candors.
	}
}

func (NestedDetached) applyTo(m *Machine) {
	NestedServing.applyTo(m)
	if p := m.programs[0]; p.hasRun() {
		p.run.nested = nestedCandor{}
	}
}

// applyTo records the state of the nested candor's database. While `candor hold` keeps that database down, the outer program counts as
// starting, no timeout runs and no failed check counts. --start-timeout and --stall-timeout begin afresh when the hold ends.
func (e NestedState) applyTo(m *Machine) {
	p := m.programs[0]
	if !p.hasRun() {
		return
	}
	r := p.run
	if r.heldByNested() {
		r.startingSince, r.lastProgress.at = m.now, m.now
	}
	r.nested.state = e
	if e == NestedServing {
		return
	}
	p.expectDowntime()
	if e == NestedHeld && p.state == running {
		p.transition(starting)
		m.emit(BecameUnready{p.id})
	}
}

func (e NestedEnding) applyTo(m *Machine) {
	if p := m.programs[0]; p.hasRun() && p.run.nested.joined {
		p.run.nested.ending = &e.Ending
	}
	NestedPresence{Gone: true}.applyTo(m)
}

// decideWithNested decides the ending (reason and exit code) of a run with a nested candor. It prefers the nested candor's ending to the
// exit statuses of the scripts between the two candors, unless the outer candor stopped the run for another failure, such as a hang.
// relayed means that the nested candor's ending was used.
func (r *record) decideWithNested(facts exitcode.Facts) (ending exitcode.Ending, relayed bool) {
	reported := r.nested.ending
	switch ownFailure := facts.Trigger != "" && facts.Trigger != exitcode.Stopped; {
	case reported == nil, ownFailure && reported.Reason != facts.Trigger:
	case reported.Reason == exitcode.Completed && facts.Trigger == "" && facts.Server:
		// The nested candor took an exit 0 for a finished job. But the outer candor knows the program as a server, which should not exit.
		facts.Status = exitZero
		return r.policy().Decide(facts), false
	default:
		return r.cfg.Exit.Map.Apply(*reported), true
	}
	facts.Server = false
	ending = r.policy().Decide(facts)
	if !ending.Reason.Failure() {
		// The nested candor has died without reporting an ending, which is a failure even if the scripts that started it exit 0.
		facts.Program, facts.Trigger, facts.Status = "the candor nested in "+r.cfg.Name, "", unknownStatus
		ending = r.policy().Decide(facts)
	}
	return ending, false
}
