package lifecycle

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/stop"
	"github.com/candor-init/candor/signals"
)

// plan says how the program is stopped. With no --stop-signal it gets the signal that candor received, else TERM.
func (m *Machine) plan(p *program, origin stop.Origin) stop.Plan {
	plan := stop.Plan{Stop: p.cfg.Stop, Program: p.cfg.Name, Origin: origin,
		SignalGroup: p.cfg.SignalGroup, Server: p.cfg.Server, SeeksServer: m.seeksByName(p) || p.cfg.PIDFile != "", NeverRepeat: m.cfg.Compat.AbandonLeftovers}
	if len(plan.Steps) == 0 {
		plan.Steps = []model.StopStep{{Signal: cmp.Or(p.rewrite(cmp.Or(m.closing.request.Signal, syscall.SIGTERM)), syscall.SIGTERM)}}
	}
	if p.run.heldByNested() {
		plan.Hook = nil // The hold has left no database for it to talk to.
	}
	return plan
}

// beginStop asks a program that runs to end. The reason is that of the ending, if the stop goes well.
func (m *Machine) beginStop(p *program, plan stop.Plan, reason exitcode.Reason, detail string) {
	if p.run.server.state == serverCrashed {
		m.endWithCrash(p) // No successor has come, so the crash is what has ended the run.
		return
	}
	if p.run.server.reset == recovering {
		reason, detail = p.resetReason()
	}
	p.transition(stopping)
	r := p.run
	r.reason, r.detail, r.oom.beforeStop = reason, detail, r.oom.suspected()
	if reason == exitcode.Stopped {
		m.log(model.Info, p, "stopping %s with SIG%s (%s)", p.cfg.Name, signals.Name(plan.Steps[0].Signal), detail)
	} else if plan.Origin == stop.Request {
		m.log(model.Warn, p, "%s; stopping it", detail)
	}
	m.awaitSetup(p, &plan)
	m.attachStop(p, plan)
}

func (m *Machine) attachStop(p *program, plan stop.Plan) {
	m.do(EndChecks{p.id})
	p.run.stop = stop.Begin(plan, &p.run.Processes, stopWorld{m, p})
	if m.closing.requested() {
		p.run.stop.KillAfter(m.closing.requestedAt, m.cfg.StopTimeout)
	}
}

// giveUpOn begins a stop of candor's own.
func (m *Machine) giveUpOn(p *program, reason exitcode.Reason, detail string) {
	if p.run.server.state == serverCrashed {
		m.endWithCrash(p)
		return
	}
	plan := m.plan(p, stop.Candor)
	plan.Timeout = cmp.Or(plan.Timeout, stop.OwnTimeout)
	m.log(model.Error, p, "%s; stopping it, with KILL after %s (--stop-timeout)", detail, human.Duration(plan.Timeout))
	if p.cfg.Main {
		m.do(Stopping{Detail: detail})
	}
	m.beginStop(p, plan, reason, detail)
}

func (e HookDone) applyTo(m *Machine) {
	if p := m.current(e.Run, stopping, draining); p != nil {
		p.run.stop.HookDone()
	}
}

func (m *Machine) advanceStop(p *program) {
	s := p.run.stop
	m.askForAnswer(p)
	s.Advance(m.childless || m.cfg.Compat.AbandonLeftovers)
	if s.Stage() == stop.Abandoned {
		m.abandoned = true
		if p.state == stopping {
			m.mainEnded(p, exitcode.Status{Signal: syscall.SIGKILL})
		}
	}
	if !s.Over() {
		return
	}
	if p.run.stopOverAt.IsZero() {
		p.run.stopOverAt = m.now
	}
	if m.reached(m.concludeAt(p)) && !m.awaitsLastLook(p) {
		m.conclude(p)
	}
}

// stopWorld turns what a stop decides into effects. Its program is nil in the final sweep.
type stopWorld struct {
	m *Machine
	p *program
}

func (w stopWorld) Now() time.Time { return w.m.now }

func (w stopWorld) Send(to process.PID, sig syscall.Signal) { w.m.do(Send{to, sig}) }

func (w stopWorld) Log(level model.Level, format string, args ...any) {
	w.m.log(level, w.p, format, args...)
}

func (w stopWorld) RunHook() { w.m.do(RunHook{w.p.id}) }

func (w stopWorld) KillHook() { w.m.do(KillHook{w.p.id}) }

func (w stopWorld) LedByAnother(group process.PID) bool {
	return slices.ContainsFunc(w.m.programs, func(p *program) bool { return p != w.p && p.hasProcesses() && p.run.Group == group })
}
