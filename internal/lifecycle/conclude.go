package lifecycle

import (
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// conclude decides the ending of a run whose whole tree is gone.
func (m *Machine) conclude(p *program) {
	if p == m.strays {
		p.phase = exited
		return
	}
	facts := exitcode.Facts{
		Program: p.cfg.Name, Status: p.status, Uptime: p.endedAt.Sub(p.startedAt), Server: m.isServer(p),
		Cause: p.stop.cause, Detail: p.stop.detail, StopSignals: p.stop.sent, Forwarded: p.forwarded,
		Killed: p.stop.killed, OOMKilled: p.oom.ended,
	}
	if p.inherited && facts.Cause == exitcode.Stopped {
		facts.Program = "a process that " + p.cfg.Name + " had left"
	}
	if facts.Cause == exitcode.Stopped {
		facts.Uptime = p.stop.began.Sub(p.startedAt)
	}
	if m.memory != nil {
		facts.MemoryKnown, facts.MemoryLimit, facts.MemoryPeak = true, m.memory.Limit, m.memory.Peak
	}
	m.end(p, p.relayed(facts))
}

func (p *program) policy() exitcode.Policy {
	policy := p.cfg.Exit
	if p.cfg.OOMCodesOnceReady && !p.wasReady {
		policy.OOM = exitcode.List{}
	}
	return policy
}

func (m *Machine) isServer(p *program) bool {
	switch {
	case p.failedToStart():
		return true
	case p.bounced():
		return false
	case p.cfg.ExitZero == model.ExitZeroAuto:
		return p.wasReady && p.cfg.HasReadyChecks() && !m.world.Terminal
	}
	return p.cfg.ExitZero == model.ExitZeroFail
}

// end records an ending, and moves the program on to whatever follows.
func (m *Machine) end(p *program, ending exitcode.Ending) {
	p.last = &ending
	m.do(Release{p.id})
	next := m.follow(p, ending)
	m.do(Ended{
		Run: p.id, Ending: ending, StartedAt: p.startedAt, EndedAt: m.now, Next: next,
		NeverReady: p.cfg.HasReadyChecks() && !p.wasReady, Relayed: p.verdict != nil,
		Bystander: m.closing != nil && m.closing.verdict != nil && ending.Reason == exitcode.Stopped,
	})
	if p.phase == backoff && p.cfg.Main && m.world.Kubernetes && !p.bounced() && p.stop.order == "" {
		m.log(model.Warn, p, "Kubernetes does not see or count a restart in place; use --restart never to let it")
	}
	m.reply(&p.awaitingStop, "")
	if p.phase == exited {
		m.retire(p)
	}
}
