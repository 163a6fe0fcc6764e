package machine

import (
	"fmt"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

func (e AdminRequest) applyTo(m *Machine) {
	switch p := m.byName[e.Program]; {
	case p == nil:
		m.reject(e.Ticket, fmt.Sprintf("there is no program %q; candor status lists them", e.Program))
	case e.Verb == model.VerbSignal:
		m.adminSignal(p, e)
	case m.phase != open:
		m.reject(e.Ticket, "the container is ending, so it takes no more orders")
	case e.Verb == model.VerbHold:
		m.hold(p, e.Ticket)
	case e.Verb == model.VerbRestart || e.Verb == model.VerbResume:
		m.restartOrResume(p, e)
	default:
		m.reject(e.Ticket, fmt.Sprintf("this candor does not know the order %q", e.Verb))
	}
}

func (m *Machine) adminSignal(p *program, e AdminRequest) {
	if !p.trackedAlive() || p.run.Tracked() == 0 {
		m.reject(e.Ticket, p.cfg.Name+" is not running; see candor status")
		return
	}
	m.log(model.Info, p, "sending SIG%s to %s, as ordered", signals.Name(e.Signal), p.cfg.Name)
	m.forwardTo(p, e.Signal)
	m.emit(Reply{Ticket: e.Ticket})
}

// hold keeps a program down until `candor resume`. If the program runs, it is stopped first, and the reply waits for that.
func (m *Machine) hold(p *program, ticket Ticket) {
	m.replyToAll(&p.awaitingStart, Reply{Problem: p.cfg.Name + " was held before it started"})
	if p.hasRun() {
		p.awaitingStop = append(p.awaitingStop, ticket)
		m.adminStop(p, model.VerbHold)
		return
	}
	m.emit(Release{p.id})
	p.transition(held)
	m.emit(Reply{Ticket: ticket})
}

func (m *Machine) restartOrResume(p *program, e AdminRequest) {
	switch down := m.downDependency(p); {
	case p.active() && e.Verb == model.VerbResume:
		m.emit(Reply{Ticket: e.Ticket})
		return
	case p.state == preparing && p.blocked.Detail != "":
		m.reject(e.Ticket, p.whyBlocked())
		return
	case down != nil:
		m.reject(e.Ticket, fmt.Sprintf("%s is left as it is, because it could not start: it comes after %s (%s). "+
			"Start that first, with: candor resume %[2]s", p.cfg.Name, down.cfg.Name, down.whyNotReady()))
		return
	case p.hasRun():
		m.adminStop(p, model.VerbRestart)
	case p.state != preparing:
		p.transition(waiting)
	}
	p.recentRestarts, p.failedStarts = nil, 0
	p.awaitingStart = append(p.awaitingStart, e.Ticket)
}

// adminStop stops a program unless it is stopping already, and records whether a hold or a restart follows.
func (m *Machine) adminStop(p *program, verb model.Verb) {
	if p.active() {
		m.beginStop(p, m.planStop(p, stop.ByAdministrator), exitcode.Stopped, "an administrator's "+string(verb))
	}
	p.run.adminVerb = verb
}

// replyToHolds answers each `candor hold` command that was waiting for p to stop, with the failure, if any, in which the stop ended. A
// `candor restart` is answered only when p starts again, so the failure is kept in p.stopFailure for that reply.
func (m *Machine) replyToHolds(p *program, o outcome) {
	p.stopFailure = ""
	if o.adminVerb != "" && o.Reason.Failure() {
		p.stopFailure = o.Message
	}
	m.replyToAll(&p.awaitingStop, Reply{Failure: p.stopFailure})
	if o.adminVerb != model.VerbRestart {
		p.stopFailure = ""
	}
}

func (m *Machine) replyToAll(queue *[]Ticket, reply Reply) {
	for _, ticket := range *queue {
		reply.Ticket = ticket
		m.emit(reply)
	}
	*queue = nil
}

func (m *Machine) reject(ticket Ticket, why string) { m.emit(Reply{Ticket: ticket, Problem: why}) }
