package lifecycle

import (
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/cause"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/stop"
	"github.com/candor-init/candor/signals"
)

// result is how a run, or a start that was refused, has ended: all that the restart policy and the history go by.
type result struct {
	ending    exitcode.Ending
	death     Death
	cause     cause.Cause
	startedAt time.Time
	wasReady  bool
	relayed   bool // the ending is a nested candor's
	then      Verb // what an administrator wants next, if anything
	abandoned bool // its processes are not all gone, so nothing may start beside them
	bounced   bool // it asked for a restart by exiting 0
	refused   bool // it never had a process
	tooShort  bool // it counts as a failed start
}

const (
	// requestWait is how long the kubelet's signal may take to follow a preStop hook that has shut the server down.
	requestWait = 2 * time.Second
	// serverNewsWait bounds the wait for the status of a server that is gone, but was not candor's child.
	serverNewsWait = time.Second
)

// concludeAt returns when the ending of a run is decided, or the zero time while its stop is not over.
func (m *Machine) concludeAt(p *program) time.Time {
	switch r := p.run; {
	case r.stopOverAt.IsZero():
		return time.Time{}
	case r.Server != 0 && !r.ServerHasSpoken && r.stop.Stage() == stop.Finished && !m.cfg.Compat.AbandonLeftovers:
		return r.stopOverAt.Add(serverNewsWait)
	case m.mayBeHooksWork(p) && !m.closing.requested():
		return r.mainEndedAt.Add(requestWait)
	default:
		return r.stopOverAt
	}
}

// mayBeHooksWork reports whether a server has ended unasked, in a way that is a failure unless a preStop hook did it.
func (m *Machine) mayBeHooksWork(p *program) bool {
	r, status := p.run, p.run.outcome.status
	eligible := m.world.Kubernetes && p.cfg.Main && r.wasReady && !r.nested.joined && !m.cfg.Compat.AbandonLeftovers
	if !eligible || r.stop.Origin() != stop.Itself || r.oom.blamed || !p.endsCleanly(status) {
		return false
	}
	return p.policy().Decide(exitcode.Facts{Status: status, Server: m.mustNotComplete(p)}).Reason.Failure()
}

// conclude decides the ending of a run whose stop is over.
func (m *Machine) conclude(p *program) {
	r := p.run
	p.lastUptime = r.mainEndedAt.Sub(r.startedAt)
	if c := m.closing; m.mayBeHooksWork(p) && c.requested() && !c.request.LiveRefused && c.requestedAt.Sub(r.mainEndedAt) <= requestWait {
		r.reason, r.detail = exitcode.Stopped, "by a preStop hook, it seems, and SIG"+signals.Name(c.request.Signal)+" to candor"
	}
	facts := m.facts(p)
	setupCause := m.concludeSetup(p, &facts)
	ending, relayed := p.decide(facts)
	m.end(p, result{
		ending: ending, death: m.death(r), cause: setupCause, startedAt: r.startedAt, wasReady: r.wasReady, relayed: relayed, then: r.then,
		abandoned: r.stop.Stage() == stop.Abandoned, bounced: p.bounced(), tooShort: p.endedTooSoon(),
	})
}

func (m *Machine) facts(p *program) exitcode.Facts {
	r := p.run
	facts := exitcode.Facts{
		Program: p.cfg.Name, Status: r.outcome.status, Uptime: p.lastUptime, Server: m.mustNotComplete(p),
		Cause: r.reason, Detail: r.detail, StopSignals: p.stopSignals(), Forwarded: r.forwarded,
		Killed: r.stop.Killed(), OOMKilled: r.oom.blamed, HeapExhausted: r.heapExhausted,
	}
	// A server that had shut down before the stop came has not had its signal, so the status is the wrapper's.
	stoppedWrapperOnly := r.reason == exitcode.Stopped && r.HadServer && !r.ServerHasSpoken && r.outcome.status != success
	if r.outcome.source == fromWrapper || stoppedWrapperOnly {
		facts.Program = "the wrapper of " + p.cfg.Name
	}
	if r.reason == exitcode.Stopped {
		facts.Uptime = r.stop.Began().Sub(r.startedAt)
		if p.cfg.Compat.StopsByKILL {
			facts.Killed = ""
		}
		if r.outcome.source == fromLeftover {
			facts.Program = "a process that " + p.cfg.Name + " had left"
		}
	}
	return m.withMemory(facts)
}

func (m *Machine) withMemory(facts exitcode.Facts) exitcode.Facts {
	if m.memory != nil {
		facts.MemoryKnown, facts.MemoryLimit, facts.MemoryPeak = true, m.memory.Limit, m.memory.Peak
		facts.MemoryDetail = m.memory.Sample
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
		Run: p.id, Ending: r.ending, Death: r.death, Cause: r.cause, StartedAt: r.startedAt, EndedAt: m.now, Next: words,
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
