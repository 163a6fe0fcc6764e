package machine

import (
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// nestedCandor is what a run knows of another candor further down its tree. Only a
// container with a single program admits one, so the events are about the first.
type nestedCandor struct {
	joined  bool // so it owes a verdict
	state   NestedState
	verdict *exitcode.Ending
}

func (e Nested) applyTo(m *Machine) {
	switch p := m.programs[0]; {
	case !p.hasProcesses():
	case !e.Gone:
		p.run.nested.joined = true
		if p.cfg.PIDFile == "" {
			p.run.Servers, p.run.servers, p.run.reset = nil, nil, reset{} // It follows its own.
		}
		if p.cfg.PIDFile != "" {
			m.log(model.Warn, p, "a nested candor now reports on the database; remove --pid-file, or a supervisorctl stop will end the container")
		}
	case p.run.nested.joined && p.mainLives():
		m.mainEnded(p) // The wrappers in between are leftovers now.
	}
}

// NestedParted says that the nested candor leaves without ending the run, and so owes no verdict.
type NestedParted struct{}

func (NestedParted) applyTo(m *Machine) {
	NestedServing.applyTo(m)
	if p := m.programs[0]; p.hasProcesses() {
		p.run.nested = nestedCandor{}
	}
}

// NestedState is the state of the nested candor's database, as far as it matters to this one.
type NestedState uint8

const (
	NestedServing NestedState = iota
	NestedSilent              // it is starting, stopping or between two runs, so it need not answer checks
	NestedHeld                // an administrator keeps it down
)

// A nested hold is a hold. No deadline runs and no check counts during it, and a new start follows it.
func (e NestedState) applyTo(m *Machine) {
	p := m.programs[0]
	if !p.hasProcesses() {
		return
	}
	r := p.run
	if r.nested.state == NestedHeld {
		r.startingSince, r.progress.at = m.now, m.now
	}
	r.nested.state = e
	if e == NestedServing {
		return
	}
	p.expectSilence()
	if e == NestedHeld && p.state == running {
		p.transition(starting)
		m.do(BecameUnready{p.id})
	}
}

func (r *run) heldByNested() bool { return r.nested.state == NestedHeld }

func (e Verdict) applyTo(m *Machine) {
	if p := m.programs[0]; p.hasProcesses() && p.run.nested.joined {
		p.run.nested.verdict = &e.Ending
	}
	Nested{Gone: true}.applyTo(m)
}

// decideWithNested takes a nested candor's word over what became of the
// wrappers around it, though not over a reason of this candor's own.
func (r *record) decideWithNested(facts exitcode.Facts) (ending exitcode.Ending, relayed bool) {
	nested := r.nested
	if !nested.joined {
		return r.policy().Decide(facts), false
	}
	switch ownReason := facts.Trigger != "" && facts.Trigger != exitcode.Stopped; {
	case nested.verdict == nil, ownReason && nested.verdict.Reason != facts.Trigger:
	case nested.verdict.Reason == exitcode.Completed && facts.Trigger == "" && facts.Server:
		// Only this candor has the checks that tell a server from a job.
		facts.Status = success
		return r.policy().Decide(facts), false
	default:
		return r.cfg.Exit.Map.Apply(*nested.verdict), true
	}
	facts.Server = false
	ending = r.policy().Decide(facts)
	if !ending.Reason.Failure() {
		// The nested candor has died without a verdict, whatever its wrappers say.
		facts.Program, facts.Trigger, facts.Status = "the candor nested in "+r.cfg.Name, "", exitcode.Status{Unknown: true}
		ending = r.policy().Decide(facts)
	}
	return ending, false
}
