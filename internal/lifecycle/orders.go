package lifecycle

import (
	"fmt"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

func (e AdminCommand) applyTo(m *Machine) {
	switch p := m.named(e.Program); {
	case p == nil:
		m.do(Reply{e.Ticket, fmt.Sprintf("there is no program %q; candor status lists them", e.Program)})
	case e.Verb == SendSignal:
		m.orderSignal(p, e)
	case m.closing != nil:
		m.do(Reply{e.Ticket, "the container is ending, so it takes no more orders"})
	case e.Verb == Hold:
		m.hold(p, e.Ticket)
	case e.Verb == Restart || e.Verb == Resume:
		m.start(p, e)
	default:
		m.do(Reply{e.Ticket, fmt.Sprintf("this candor does not know the order %q", e.Verb)})
	}
}

func (m *Machine) orderSignal(p *program, e AdminCommand) {
	if p.phase != active || p.subject() == 0 {
		m.do(Reply{e.Ticket, p.cfg.Name + " is not running; see candor status"})
		return
	}
	m.log(model.Info, p, "sending SIG%s to %s, as ordered", signals.Name(e.Signal), p.cfg.Name)
	p.forwarded = addSignal(p.forwarded, e.Signal)
	m.signalProgram(p, e.Signal)
	m.do(Reply{Ticket: e.Ticket})
}

func (m *Machine) hold(p *program, ticket Ticket) {
	m.reply(&p.awaitingStart, p.cfg.Name+" was held before it started")
	if p.live() {
		p.awaitingStop = append(p.awaitingStop, ticket)
		m.stopByOrder(p, Hold)
		return
	}
	m.do(Release{p.id})
	p.phase = held
	m.do(Reply{Ticket: ticket})
}

func (m *Machine) start(p *program, e AdminCommand) {
	switch {
	case p.phase == active && p.stop == nil && e.Verb == Resume:
		m.do(Reply{Ticket: e.Ticket})
		return
	case p.phase == preparing && p.blocked.Detail != "":
		m.do(Reply{e.Ticket, p.cfg.Name + " is not started yet: " + p.blocked.Detail})
		return
	case p.live():
		m.stopByOrder(p, Restart)
	case p.phase != preparing:
		p.phase = waiting
	}
	p.restarts, p.failedStarts = nil, 0
	p.awaitingStart = append(p.awaitingStart, e.Ticket)
}

func (m *Machine) stopByOrder(p *program, verb Verb) {
	if p.stop == nil {
		m.beginStop(p, exitcode.Stopped, "an administrator's "+string(verb), 0)
	}
	p.stop.order = verb
}

// reply answers everyone who waits in one queue.
func (m *Machine) reply(queue *[]Ticket, problem string) {
	for _, ticket := range *queue {
		m.do(Reply{ticket, problem})
	}
	*queue = nil
}
