package machine

import (
	"fmt"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// startNext starts programs one at a time, in order. It skips a program that waits for a dependency, or is blocked, as by a --hold-file.
func (m *Machine) startNext() {
	for _, p := range m.programs {
		if p.state == backoff && m.reached(p.restartAt) {
			p.transition(waiting)
		}
	}
	for _, p := range m.programs {
		if p.state == preparing && p.blocked.Detail == "" {
			return
		}
		if p.state != waiting {
			continue
		}
		dependency := m.unmetDependency(p)
		if dependency != nil && dependency.state != exited {
			continue
		}
		p.id.Serial++
		p.transition(preparing)
		p.blocked, p.cfg, p.checks = StartBlocked{}, p.originalCfg, p.checks[:len(p.originalCfg.Checks)]
		for i := range p.checks {
			p.checks[i].attempts = attempts{}
		}
		if dependency != nil {
			detail := fmt.Sprintf("it comes after %s, which has ended (%s)", dependency.cfg.Name, dependency.lastEnding.Reason)
			m.refuseStart(p, StartRefused{Reason: exitcode.NeverReady, Detail: detail})
		} else {
			m.emit(Prepare{p.id})
		}
		return
	}
}

// unmetDependency returns the first of p's dependencies (cfg.After) that is not ready, and has not exited successfully either.
func (m *Machine) unmetDependency(p *program) *program {
	for _, name := range p.cfg.After {
		dependency := m.byName[name]
		if dependency.whyNotReady() != "" && (dependency.state != exited || dependency.lastEnding.Reason.Failure()) {
			return dependency
		}
	}
	return nil
}

// downDependency returns a direct or indirect dependency of p that has failed, is kept down by `candor hold`, or waits to restart, or nil.
func (m *Machine) downDependency(p *program) *program {
	for _, name := range p.cfg.After {
		dependency := m.byName[name]
		failed := dependency.state == exited && dependency.lastEnding.Reason.Failure()
		if failed || dependency.state == held || dependency.state == backoff {
			return dependency
		}
		if dependency.state == waiting {
			if down := m.downDependency(dependency); down != nil {
				return down
			}
		}
	}
	return nil
}

func (e StartBlocked) applyTo(m *Machine) {
	if p := m.programIn(e.Run, preparing); p != nil {
		p.blocked = e
		if e.Detail != "" {
			m.log(model.Warn, p, "%s", p.whyBlocked())
			m.replyToAll(&p.awaitingStart, Reply{Problem: p.whyBlocked()})
		}
	}
}

func (p *program) whyBlocked() string { return p.cfg.Name + " is not started yet: " + p.blocked.Detail }

func (e Prepared) applyTo(m *Machine) {
	if p := m.programIn(e.Run, preparing); p != nil {
		m.emit(Spawn(e))
	}
}

func (e Spawned) applyTo(m *Machine) {
	m.childless = false
	p := m.byID[e.Run.Program] // Spawned always directly follows the request to spawn, so unlike other events it cannot be stale.
	p.run = &run{startingSince: m.now, searchSince: m.now, lastProgress: progress{at: m.now}, record: record{
		cfg: p.cfg, env: m.env, plainInit: m.cfg.Traits.AbandonLeftovers, startedAt: m.now, namesClient: e.NamesClient,
		Processes: stop.Processes{CommandPID: e.PID, Group: e.PID},
	}}
	p.hasAnswered, p.run.startup = false, p.newStartup(e.EmptyDir, m.now)
	p.transition(starting)
	m.countStart(p)
	m.replyToAll(&p.awaitingStart, Reply{Failure: p.stopFailure})
	p.stopFailure = ""
	level := model.Info
	if p.starts == 1 && len(m.programs) == 1 {
		level = model.Debug
	}
	m.log(level, p, "started %s as pid %d", p.cfg.Name, e.PID)
}

func (m *Machine) countStart(p *program) {
	p.starts++
	m.emit(Started{p.id, p.starts == 1})
}

func (e StartRefused) applyTo(m *Machine) {
	if p := m.programIn(e.Run, preparing); p != nil {
		m.countStart(p) // Count a refused start, as Kubernetes does, so that repeated refusals show in the restart count.
		m.refuseStart(p, e)
	}
}

// refuseStart reports a reason and an exit code for a start that will spawn no process, and applies the restart policy.
func (m *Machine) refuseStart(p *program, why StartRefused) {
	o := outcome{startedAt: m.now, neverSpawned: true}
	if why.Reason == exitcode.DataDir && len(p.awaitingStart) > 0 {
		o.adminVerb = model.VerbHold // An administrator asked for this start. Keep the container up, or their kubectl exec shell would die.
	}
	m.replyToAll(&p.awaitingStart, Reply{Problem: p.cfg.Name + " was not started: " + why.Detail})
	p.lastUptime = 0
	o.failedStart = p.cfg.Traits.RetryStarts
	o.Ending = p.cfg.Exit.Decide(exitcode.Facts{
		Program: p.cfg.Name, NeverStarted: true, Trigger: why.Reason, Detail: why.Detail, Status: exitcode.Status{Code: why.Code},
	})
	m.reportEnding(p, o)
}
