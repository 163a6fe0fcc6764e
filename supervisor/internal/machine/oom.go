package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

const (
	// oomSettle is how long after an OOM kill an ending still counts as its result:
	// a wrapper needs a moment to notice that its server is gone.
	oomSettle = time.Second
	// oomTeardown bounds the wait for a large victim to give up its memory.
	oomTeardown = time.Minute
)

// oomSuspicion is an OOM kill that a run has not yet been seen to survive.
type oomSuspicion struct {
	at, settleAt time.Time
	beforeStop   bool
}

func (o oomSuspicion) suspected() bool { return !o.at.IsZero() }

func (e MemoryRead) applyTo(m *Machine) { m.memory, m.unchanged = &e, true }

func (e OOMKilled) applyTo(m *Machine) {
	m.log(model.Warn, nil, "the kernel killed %s in this container, out of memory", text.Count(int(e.Kills), "task"))
	for _, p := range m.programs {
		if p.hasProcesses() {
			p.run.oom = oomSuspicion{at: m.now, settleAt: m.now.Add(oomSettle)}
		}
	}
}

// settleOOM decides that the program has survived, once none of its processes is still dying.
func (m *Machine) settleOOM(p *program, tree []model.Process) {
	if !p.run.oom.suspected() || m.now.Before(p.run.oom.settleAt) {
		return
	}
	if m.now.Sub(p.run.oom.at) < oomTeardown && slices.ContainsFunc(tree, func(member model.Process) bool { return member.Dying }) {
		p.run.oom.settleAt = m.now.Add(oomSettle)
		return
	}
	killedAt := p.run.oom.at
	p.run.oom = oomSuspicion{}
	// A server that is resetting is stopped for the kill once it has recovered.
	if p.undisturbed() && m.stopsForOOM(p, killedAt) && (p.run.reset.state == noReset || !p.run.reset.crash.oom.suspected()) {
		m.giveUpOn(p, exitcode.OOM, survivedOOM(p))
	}
}

func (m *Machine) actsOnOOM(p *program) bool {
	return p.cfg.Main && m.cfg.OnOOM != model.ReactReport && m.memory != nil && m.memory.Limit > 0
}

// stopsForOOM reports whether a kill that the program has outlived ends it. To stop a server that came through untouched
// would only add an outage, and lose all of a Redis that does not save. Of any other program, a vital part may be gone.
func (m *Machine) stopsForOOM(p *program, killedAt time.Time) bool {
	r := p.run
	untouched := len(r.Servers) > 0 && r.Servers[0].Born.Before(killedAt) && r.reset.state == noReset || r.recognised != nil && r.recognised.Canary == ""
	return m.actsOnOOM(p) && (m.cfg.OnOOM == model.ReactExit || !untouched)
}

func survivedOOM(p *program) string {
	return p.cfg.Name + " survived, but the kernel killed another process in this container (a worker, or any other, such as a kubectl exec), out of memory"
}
