package machine

import (
	"fmt"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

func (e AdminCommand) applyTo(m *Machine) {
	switch p := m.byName[e.Program]; {
	case p == nil:
		m.do(Reply{Ticket: e.Ticket, Problem: fmt.Sprintf("there is no program %q; candor status lists them", e.Program)})
	case e.Verb == model.VerbSignal:
		m.signalByCommand(p, e)
	case m.phase != open:
		m.do(Reply{Ticket: e.Ticket, Problem: "the container is ending, so it takes no more orders"})
	case e.Verb == model.VerbHold:
		m.hold(p, e.Ticket)
	case e.Verb == model.VerbRestart || e.Verb == model.VerbResume:
		m.startByCommand(p, e)
	default:
		m.do(Reply{Ticket: e.Ticket, Problem: fmt.Sprintf("this candor does not know the order %q", e.Verb)})
	}
}

func (m *Machine) signalByCommand(p *program, e AdminCommand) {
	if !p.mainLives() || p.run.Main() == 0 {
		m.do(Reply{Ticket: e.Ticket, Problem: p.cfg.Name + " is not running; see candor status"})
		return
	}
	m.log(model.Info, p, "sending SIG%s to %s, as ordered", signals.Name(e.Signal), p.cfg.Name)
	m.signalProgram(p, e.Signal)
	m.do(Reply{Ticket: e.Ticket})
}

func (m *Machine) hold(p *program, ticket Ticket) {
	m.replyRefused(&p.awaitingStart, p.cfg.Name+" was held before it started")
	if p.hasProcesses() {
		p.awaitingStop = append(p.awaitingStop, ticket)
		m.stopByCommand(p, model.VerbHold)
		return
	}
	m.do(Release{p.id})
	p.transition(held)
	m.do(Reply{Ticket: ticket})
}

func (m *Machine) startByCommand(p *program, e AdminCommand) {
	switch down := m.downDependency(p); {
	case p.undisturbed() && e.Verb == model.VerbResume:
		m.do(Reply{Ticket: e.Ticket})
		return
	case p.state == preparing && p.blocked.Detail != "":
		m.do(Reply{Ticket: e.Ticket, Problem: p.cfg.Name + " is not started yet: " + p.blocked.Detail})
		return
	case down != nil:
		m.do(Reply{Ticket: e.Ticket, Problem: fmt.Sprintf("%s is left as it is, because it could not start: it comes after %s (%s). Start that first, with: candor resume %[2]s",
			p.cfg.Name, down.cfg.Name, down.notReady())})
		return
	case p.hasProcesses():
		m.stopByCommand(p, model.VerbRestart)
	case p.state != preparing:
		p.transition(waiting)
	}
	p.restarts, p.failedStarts = nil, 0
	p.awaitingStart = append(p.awaitingStart, e.Ticket)
}

func (m *Machine) stopByCommand(p *program, verb model.Verb) {
	if p.undisturbed() {
		m.beginStop(p, m.plan(p, stop.Administrator), exitcode.Stopped, "an administrator's "+string(verb))
	}
	p.run.then = verb
}

// replyToStop answers the holds that were waiting for a run's end. A restart is answered at the next spawn.
func (m *Machine) replyToStop(p *program, r result) {
	p.stopFailure = ""
	if r.then != "" && r.Reason.Failure() {
		p.stopFailure = r.Message
	}
	m.replyDone(&p.awaitingStop, p.stopFailure)
	if r.then != model.VerbRestart {
		p.stopFailure = ""
	}
}

func (m *Machine) replyDone(queue *[]Ticket, failure string) {
	for _, ticket := range *queue {
		m.do(Reply{Ticket: ticket, Failure: failure})
	}
	*queue = nil
}

// replyRefused refuses everyone who waits in one queue.
func (m *Machine) replyRefused(queue *[]Ticket, problem string) {
	for _, ticket := range *queue {
		m.do(Reply{Ticket: ticket, Problem: problem})
	}
	*queue = nil
}
