package machine

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

const (
	// oomWindow is how long after an OOM kill the end of a run (one start of a program) is still blamed on that kill.
	// A script needs a moment to notice that the database server which it started is gone.
	oomWindow = time.Second
	// oomVictimTimeout bounds the wait for a large victim, which takes a while to free its memory and exit.
	oomVictimTimeout = time.Minute
)

// oomKill is an OOM kill in the container that a run has not yet been seen to survive. The cgroup does not name the victim.
type oomKill struct {
	at         time.Time
	recheckAt  time.Time // when to read the process tree, to see whether the run has survived
	beforeStop bool      // the kill came before the run's stop began
}

func (k oomKill) happened() bool { return !k.at.IsZero() }

func (e MemoryRead) applyTo(m *Machine) { m.memory, m.unchanged = &e, true }

func (MemoryRunningOut) applyTo(m *Machine) {
	for _, p := range m.programs {
		if p.cfg.Main && p.active() {
			detail := fmt.Sprintf("%s was running out of memory: the container was above --stop-at-memory %g%% and still growing",
				p.cfg.Name, m.cfg.StopAtMemory)
			m.stopForFailure(p, exitcode.OOM, detail)
		}
	}
}

func (e OOMKilled) applyTo(m *Machine) {
	m.log(model.Warn, nil, "the kernel killed %s in this container, out of memory", text.Count(int(e.Kills), "task"))
	for _, p := range m.programs {
		if p.hasRun() {
			p.run.oomKill = oomKill{at: m.now, recheckAt: m.now.Add(oomWindow)}
		}
	}
}

// recheckOOMKill forgets an OOM kill that the run has outlived, once no process in the run's process tree is still dying.
// It then stops the program if --on-oom asks for that.
func (m *Machine) recheckOOMKill(p *program, tree []model.Process) {
	r, kill := p.run, p.run.oomKill
	if !kill.happened() || m.now.Before(kill.recheckAt) {
		return
	}
	if m.now.Sub(kill.at) < oomVictimTimeout && slices.ContainsFunc(tree, func(member model.Process) bool { return member.Dying }) {
		r.oomKill.recheckAt = m.now.Add(oomWindow)
		return
	}
	r.oomKill = oomKill{}
	// If the kill made the server drop its sessions and recover, as Postgres does, server_reset.go stops it after the recovery instead.
	causedReset := r.reset.state != noReset && r.reset.crash.oomKill.happened()
	if p.active() && m.stopsForSurvivedOOM(p, kill.at) && !causedReset {
		m.stopForFailure(p, exitcode.OOM, p.survivedOOMDetail())
	}
}

// actsOnOOM reports whether an OOM kill may make candor stop the program, and not only log the kill.
func (m *Machine) actsOnOOM(p *program) bool {
	return p.cfg.Main && m.cfg.OnOOM != model.ReactReport && m.memory != nil && m.memory.Limit > 0
}

// stopsForSurvivedOOM reports whether a program is stopped for an OOM kill that it has survived. By default it is, as the victim may have
// been vital. The exception is a database server that candor has identified, and that neither died nor went into crash recovery:
// stopping it would only add an outage, and lose the data of a Redis that does not save.
func (m *Machine) stopsForSurvivedOOM(p *program, killedAt time.Time) bool {
	r := p.run
	serverUntouched := len(r.Servers) > 0 && r.Servers[0].Born.Before(killedAt) && r.reset.state == noReset
	// candor started the server directly, and it never recovers as Postgres does.
	commandUntouched := r.recognisedDB != nil && r.recognisedDB.Canary == ""
	return m.actsOnOOM(p) && (m.cfg.OnOOM == model.ReactExit || !serverUntouched && !commandUntouched)
}

func (p *program) survivedOOMDetail() string {
	return p.cfg.Name + " survived, but the kernel killed another process in this container " +
		"(a worker, or any other, such as a kubectl exec), out of memory"
}
