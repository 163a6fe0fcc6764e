package machine

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// plan says how the program is stopped. With no --stop-signal it gets the signal that candor received, else TERM.
func (m *Machine) plan(p *program, origin stop.Initiator) stop.Plan {
	plan := stop.Plan{Stop: p.cfg.Stop, Program: p.cfg.Name, Origin: origin,
		SignalGroup: p.cfg.SignalGroup, SeeksServer: m.seeksServer(p), NeverRepeat: m.cfg.Traits.AbandonLeftovers}
	received := cmp.Or(m.closing.request.Signal, syscall.SIGTERM)
	sig := cmp.Or(p.rewrite(received), syscall.SIGTERM)
	if len(plan.Steps) == 0 || plan.StepsFromPreset && p.cfg.SignalMap[received] != 0 && sig != plan.Steps[0].Signal {
		plan.Steps, plan.Repeatable, plan.MayBeRefused = []model.StopStep{{Signal: sig}}, false, false
	}
	if p.run.heldByNested() || plan.PreStopFromPreset && !m.hasServer(p) {
		plan.PreStop = nil // This container has no database for it to talk to.
	}
	return plan
}

// hasServer is also true where candor cannot see the server, but has found its socket or has been told not to look.
func (m *Machine) hasServer(p *program) bool {
	for i, check := range p.cfg.Checks {
		if check.FindsServer && p.checks[i].last.State != model.NoAnswer {
			return true
		}
	}
	return !m.lacksServer(p)
}

// beginStop asks a program that runs to end. The reason is that of the ending, if the stop goes well.
func (m *Machine) beginStop(p *program, plan stop.Plan, reason exitcode.Reason, detail string) {
	r := p.run
	if r.crashed {
		m.mainEnded(p) // No successor has come, so the crash is what has ended the run.
		return
	}
	if r.reset.state == recovering {
		reason, detail = p.resetReason()
		r.reset.state = stoppedForReset
	}
	p.transition(stopping)
	r.reason, r.detail, r.oom.beforeStop = reason, detail, r.oom.suspected()
	if reason == exitcode.Stopped {
		m.log(model.Info, p, "stopping %s with SIG%s (%s)", p.cfg.Name, signals.Name(plan.Steps[0].Signal), detail)
	} else if plan.Origin == stop.Request {
		m.log(model.Warn, p, "%s; stopping it", detail)
	}
	// candor's own stops do not wait for a set-up: their cause would not.
	if r.firstBoot() && plan.Origin != stop.Candor {
		plan.AwaitSetup, r.startup.stopMayWait, r.survey = true, true, surveyWanted
	}
	m.attachStop(p, plan)
}

func (m *Machine) attachStop(p *program, plan stop.Plan) {
	m.do(EndChecks{p.id})
	for _, server := range p.run.Servers {
		m.watchServer(p, server)
	}
	p.run.stop, p.run.stopBegan = stop.Begin(plan, &p.run.Processes, stopWorld{m, p}), m.now
	if m.closing.requested() {
		p.run.stop.KillAfter(m.closing.requestedAt, m.cfg.StopTimeout)
	}
}

// giveUpOn begins a stop of candor's own.
func (m *Machine) giveUpOn(p *program, reason exitcode.Reason, detail string) {
	if p.run.crashed {
		m.mainEnded(p)
		return
	}
	plan := m.plan(p, stop.Candor)
	plan.Timeout = cmp.Or(plan.Timeout, stop.OwnTimeout)
	m.log(model.Error, p, "%s; stopping it, with KILL after %s (--stop-timeout)", detail, text.Duration(plan.Timeout))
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

func (e StopRefused) applyTo(m *Machine) {
	if p := m.current(e.Run, stopping, draining); p != nil {
		p.run.stop.Refused()
	}
}

func (m *Machine) advanceStop(p *program) {
	r, s := p.run, p.run.stop
	m.awaitSetup(p)
	if p.state == stopping && r.Main() == 0 {
		m.mainEnded(p) // The pid file has named nothing yet.
	}
	s.Advance(m.childless || r.plainInit)
	if s.Over() && r.stopOverAt.IsZero() {
		r.stopOverAt = m.now
		if r.firstBoot() {
			r.survey = surveyWanted // to show what the run has left in the directory
		}
		if s.Stage() == stop.Abandoned {
			m.abandon(p)
		}
	}
	if m.reached(p.concludeAt()) && (r.survey == surveyFresh || !r.firstBoot()) {
		m.conclude(p)
	}
}

// abandon records the command and the servers that have outlasted KILL as if they had died of it.
func (m *Machine) abandon(p *program) {
	m.abandoned = true
	for p.run.Main() != 0 {
		Exited{PID: p.run.Main(), Status: exitcode.Status{Signal: syscall.SIGKILL}}.applyTo(m)
	}
}

// stopWorld turns what a stop decides into effects. Its program is nil in the final sweep.
type stopWorld struct {
	m *Machine
	p *program
}

func (w stopWorld) Now() time.Time { return w.m.now }

func (w stopWorld) Send(to model.PID, sig syscall.Signal) { w.m.do(Send{to, sig}) }

func (w stopWorld) Log(level model.Level, format string, args ...any) {
	w.m.log(level, w.p, format, args...)
}

func (w stopWorld) RunHook() { w.m.do(RunHook{w.p.id}) }

func (w stopWorld) KillHook() { w.m.do(KillHook{w.p.id}) }

func (w stopWorld) LedByAnother(group model.PID) bool {
	return slices.ContainsFunc(w.m.programs, func(p *program) bool { return p != w.p && p.hasProcesses() && p.run.Group == group })
}
