package lifecycle

import (
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

func (e Nested) applyTo(m *Machine) {
	p := m.programs[0]
	if !e.Gone {
		if p.nested = true; p.cfg.PIDFile != "" {
			m.log(model.Warn, p, "a nested candor now reports on the database; remove --pid-file, or a supervisorctl stop will end the container")
		}
	} else if p.nested && p.phase == active {
		m.subjectEnded(p, exitcode.Status{}) // the wrappers in between are leftovers now
	}
}

// Resting says whether the nested candor's database is meant to be silent, which excuses it from this one's live checks.
type NestedHold bool

func (e NestedHold) applyTo(m *Machine) {
	p := m.programs[0]
	if p.resting = bool(e); p.resting {
		for i := range p.checks {
			p.checks[i].excused, p.checks[i].silence = true, 0
		}
	}
}

func (e Verdict) applyTo(m *Machine) {
	if p := m.programs[0]; p.live() && p.nested {
		p.verdict = &e.Ending
	}
	Nested{Gone: true}.applyTo(m)
}

// relayed decides an ending, taking a nested candor's word over what became of
// the wrappers around it, though not over a reason of this candor's own.
func (p *program) relayed(facts exitcode.Facts) exitcode.Ending {
	switch ownReason := facts.Cause != "" && facts.Cause != exitcode.Stopped; {
	case p.verdict == nil:
	case ownReason && p.verdict.Reason != facts.Cause:
		p.verdict = nil
	case p.verdict.Reason == exitcode.Completed && facts.Cause == "" && facts.Server:
		// Only this candor has the checks that tell a server from a job.
		p.verdict, facts.Status = nil, exitcode.Status{}
		return p.policy().Decide(facts)
	}
	if p.verdict != nil {
		return p.cfg.Exit.Map.Apply(*p.verdict)
	}
	facts.Server = facts.Server && !p.nested
	ending := p.policy().Decide(facts)
	if p.nested && !ending.Reason.Failure() {
		facts.Program, facts.Cause, facts.Status = "the candor nested in "+p.cfg.Name, "", exitcode.Status{Unknown: true}
		return p.policy().Decide(facts)
	}
	return ending
}
