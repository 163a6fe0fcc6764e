package lifecycle

import (
	"github.com/candor-init/candor/internal/firstboot"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/stop"
)

// A stop that comes during a first boot waits for the set-up, in the stage stop.AwaitingSetup.

func (p *program) stopAwaitsSetup() bool {
	return p.ending() && p.run.stop.Stage() == stop.AwaitingSetup
}

// awaitSetup makes a plan wait for the set-up. candor's own stops do not wait: their cause would not.
func (m *Machine) awaitSetup(p *program, plan *stop.Plan) {
	if w := p.run.setup; w != nil && (plan.Origin == stop.Request || plan.Origin == stop.Administrator) {
		plan.AwaitSetup, w.stopMayWait = true, true
		w.needLook(m.now)
	}
}

func (m *Machine) advanceSetupWait(p *program) {
	r, w := p.run, p.run.setup
	switch {
	case p.state == draining:
		r.stop.EndSetupWait()
	case m.reached(r.stop.SetupDeadline()):
		m.endSetupWait(p, "half of --stop-timeout has passed")
	case w.need != lookSatisfied, w.Stage() == firstboot.Starting, w.AwaitsFirstFile(m.now):
	case w.Stage() == firstboot.NotBegun:
		r.stop.EndSetupWait()
	case !w.waitAnnounced:
		w.waitAnnounced = true
		m.log(model.Warn, p, "the stop is waiting for the first-time set-up of %s to finish, as cutting it short would leave the data half made. "+
			"A second request, or half of --stop-timeout, ends the wait", w.dir)
		if p.cfg.Main && m.closing.requested() {
			m.do(Stopping{Detail: r.detail + ", during the first-time set-up of " + w.dir, Requested: true})
		}
	}
}

// endSetupWait lets a stop go on although the set-up may not have finished, and reports whether one was waiting.
func (m *Machine) endSetupWait(p *program, why string) bool {
	if !p.ending() || p.run.setup == nil {
		return false
	}
	p.run.setup.stopMayWait = false
	if !p.stopAwaitsSetup() {
		return false
	}
	if p.settingUp() {
		p.run.setup.signalled = true
		m.log(model.Warn, p, "%s, so the stop no longer waits for the set-up of %s", why, p.run.setup.dir)
	}
	p.run.stop.EndSetupWait()
	return true
}
