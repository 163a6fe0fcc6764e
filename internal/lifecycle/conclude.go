package lifecycle

import (
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/stop"
)

// result is how a run, or a start that was refused, has ended: all that the restart policy and the history go by.
type result struct {
	ending    exitcode.Ending
	startedAt time.Time
	wasReady  bool
	relayed   bool // the ending is a nested candor's
	then      Verb // what an administrator wants next, if anything
	abandoned bool // its processes are not all gone, so nothing may start beside them
	bounced   bool // it asked for a restart by exiting 0
	refused   bool // it never had a process
	tooShort  bool // it counts as a failed start
}

// conclude decides the ending of a run whose stop is over.
func (m *Machine) conclude(p *program) {
	r := p.run
	p.lastUptime = r.mainEndedAt.Sub(r.startedAt)
	ending, relayed := p.decide(m.facts(p))
	m.end(p, result{
		ending: ending, startedAt: r.startedAt, wasReady: r.wasReady, relayed: relayed, then: r.then,
		abandoned: r.stop.Stage() == stop.Abandoned, bounced: p.bounced(), tooShort: p.endedTooSoon(),
	})
}

func (m *Machine) facts(p *program) exitcode.Facts {
	r := p.run
	facts := exitcode.Facts{
		Program: p.cfg.Name, Status: r.outcome.status, Uptime: p.lastUptime, Server: m.mustNotComplete(p),
		Cause: r.reason, Detail: r.detail, StopSignals: r.stop.Sent(), Forwarded: r.forwarded,
		Killed: r.stop.Killed(), OOMKilled: r.oom.blamed,
	}
	if r.reason == exitcode.Stopped {
		facts.Uptime = r.stop.Began().Sub(r.startedAt)
		if r.outcome.source == fromLeftover {
			facts.Program = "a process that " + p.cfg.Name + " had left"
		}
	}
	if m.memory != nil {
		facts.MemoryKnown, facts.MemoryLimit, facts.MemoryPeak = true, m.memory.Limit, m.memory.Peak
	}
	return facts
}

func (p *program) policy() exitcode.Policy {
	policy := p.cfg.Exit
	if p.cfg.OOMCodesOnceReady && !p.run.wasReady {
		policy.OOM = exitcode.List{}
	}
	return policy
}

// mustNotComplete reports whether an unrequested success of the run is a failure.
func (m *Machine) mustNotComplete(p *program) bool {
	switch {
	case p.endedTooSoon():
		return true
	case p.bounced():
		return false
	case p.cfg.ExitZero == model.ExitZeroAuto:
		return p.run.wasReady && p.cfg.HasReadyChecks() && !m.world.Terminal
	}
	return p.cfg.ExitZero == model.ExitZeroFail
}

// end records an ending, and moves the program on to whatever follows.
func (m *Machine) end(p *program, r result) {
	p.last = &r.ending
	m.do(Release{p.id})
	next, words := m.follow(p, r)
	p.transition(next)
	m.do(Ended{
		Run: p.id, Ending: r.ending, StartedAt: r.startedAt, EndedAt: m.now, Next: words,
		NeverReady: p.cfg.HasReadyChecks() && !r.wasReady, Relayed: r.relayed,
		Bystander: m.closing.verdict != nil && r.ending.Reason == exitcode.Stopped,
	})
	if next == backoff && p.cfg.Main && m.world.Kubernetes && !r.bounced && r.then == "" {
		m.log(model.Warn, p, "Kubernetes does not see or count a restart in place; use --restart never to let it")
	}
	m.replyToStop(p, r)
	if next == exited {
		m.retire(p)
	}
}
