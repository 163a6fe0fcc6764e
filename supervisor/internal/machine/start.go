package machine

import (
	"fmt"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// startNext starts programs one at a time, in order. One that waits for something holds up no other.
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
		before := m.unready(p.cfg.After)
		if before != nil && before.state != exited {
			continue
		}
		p.id.Serial++
		p.transition(preparing)
		p.blocked, p.cfg, p.checks = Blocked{}, p.given, p.checks[:len(p.given.Checks)]
		for i := range p.checks {
			p.checks[i].attempts = attempts{}
		}
		if before != nil {
			m.refuse(p, Refused{Reason: exitcode.NeverReady, Detail: fmt.Sprintf("it comes after %s, which has ended (%s)", before.cfg.Name, before.last.Reason)})
		} else {
			m.do(Prepare{p.id})
		}
		return
	}
}

// unready returns the first of the named programs that is neither ready nor has completed its job.
func (m *Machine) unready(names []string) *program {
	for _, name := range names {
		if p := m.byName[name]; p.notReady() != "" && (p.state != exited || p.last.Reason.Failure()) {
			return p
		}
	}
	return nil
}

// downDependency returns a program that p comes after, directly or not, and that is not on its way up.
func (m *Machine) downDependency(p *program) *program {
	for _, name := range p.cfg.After {
		before := m.byName[name]
		if before.state == held || before.state == backoff || before.state == exited && before.last.Reason.Failure() {
			return before
		}
		if before.state == waiting {
			if down := m.downDependency(before); down != nil {
				return down
			}
		}
	}
	return nil
}

func (e Blocked) applyTo(m *Machine) {
	if p := m.current(e.Run, preparing); p != nil {
		p.blocked = e
		if e.Detail != "" {
			m.log(model.Warn, p, "%s is not started yet: %s", p.cfg.Name, e.Detail)
			m.replyRefused(&p.awaitingStart, p.cfg.Name+" is not started yet: "+e.Detail)
		}
	}
}

func (e Prepared) applyTo(m *Machine) {
	if p := m.current(e.Run, preparing); p != nil {
		m.do(Spawn(e))
	}
}

func (e Spawned) applyTo(m *Machine) {
	m.childless = false
	p := m.byID[e.Run.Program] // Spawn is answered before any other event.
	p.run = &run{startingSince: m.now, searchSince: m.now, progress: progress{at: m.now}, record: record{
		cfg: p.cfg, world: m.world, plainInit: m.cfg.Traits.AbandonLeftovers, startedAt: m.now, namesClient: e.NamesClient,
		Processes: stop.Processes{Command: e.PID, Group: e.PID},
	}}
	p.answered, p.run.startup = false, m.watchStartup(p, e.EmptyDir)
	p.transition(starting)
	m.countStart(p)
	m.replyDone(&p.awaitingStart, p.stopFailure)
	p.stopFailure = ""
	level := model.Info
	if p.starts == 1 && len(m.programs) == 1 {
		level = model.Debug
	}
	m.log(level, p, "started %s as pid %d", p.cfg.Name, e.PID)
}

func (m *Machine) countStart(p *program) {
	p.starts++
	m.do(Started{p.id, p.starts == 1})
}

func (e Refused) applyTo(m *Machine) {
	if p := m.current(e.Run, preparing); p != nil {
		m.countStart(p) // Kubernetes counts it too, and a loop of refusals has to show
		m.refuse(p, e)
	}
}

// refuse ends a start that will have no process.
func (m *Machine) refuse(p *program, why Refused) {
	var then model.Verb
	if why.Reason == exitcode.DataDir && len(p.awaitingStart) > 0 {
		then = model.VerbHold // Whoever is at work on the volume keeps the container, and their shell.
	}
	m.replyRefused(&p.awaitingStart, p.cfg.Name+" was not started: "+why.Detail)
	p.lastUptime = 0
	ending := p.cfg.Exit.Decide(exitcode.Facts{Program: p.cfg.Name, NeverStarted: true, Trigger: why.Reason, Detail: why.Detail, Status: exitcode.Status{Code: why.Code}})
	m.end(p, result{startedAt: m.now, refused: true, then: then, verdict: verdict{Ending: ending, tooSoon: p.cfg.Traits.RetryStarts}})
}
