package lifecycle

import (
	"maps"
	"slices"
	"syscall"
)

func (e Signal) applyTo(m *Machine) {
	switch {
	case !slices.Contains(m.cfg.StopOn, e.Signal):
		m.unchanged = true
		m.forward(e.Signal)
	case slices.ContainsFunc(m.programs, func(p *program) bool { return p.cfg.Main && p.rewrite(e.Signal) == 0 }):
		m.unchanged = true // dropped by --signal-map
	case m.closing == nil || m.closing.request.Signal == 0:
		m.requestStop(e)
	default:
		for _, p := range m.programs {
			m.repeatStop(p, p.rewrite(e.Signal))
		}
	}
}

func (p *program) rewrite(sig syscall.Signal) syscall.Signal {
	if to, mapped := p.cfg.SignalMap[sig]; mapped {
		return to
	}
	return sig
}

func (m *Machine) forward(sig syscall.Signal) {
	for _, p := range m.programs {
		if to := p.rewrite(sig); p.cfg.Main && p.phase == active && to != 0 {
			p.forwarded = addSignal(p.forwarded, to)
			m.signalProgram(p, to)
		}
	}
	if m.cfg.Compat.SuspendAlong && (sig == syscall.SIGTSTP || sig == syscall.SIGTTIN || sig == syscall.SIGTTOU) {
		m.do(Suspend{})
	}
}

// signalProgram sends a signal to the program's main process, or to its group if so configured.
func (m *Machine) signalProgram(p *program, sig syscall.Signal) {
	toGroup := p.cfg.SignalGroup && p.command != 0
	if toGroup {
		m.do(Send{-p.group, sig})
	}
	if p.subject() != 0 && (!toGroup || p.subjectGroup() != p.group) {
		m.do(Send{p.subject(), sig})
	}
}

// repeatStop passes a further stop request on, unless the user has said how the program is stopped.
func (m *Machine) repeatStop(p *program, sig syscall.Signal) {
	if !p.live() || p.stop == nil || sig == 0 || len(p.cfg.Stop.Steps) > 0 || p.cfg.Stop.Hook != nil {
		return
	}
	p.stop.sent = addSignal(p.stop.sent, sig)
	if p.phase == active {
		m.signalUnseen(p) // keep the two in order
		m.signalProgram(p, sig)
		return
	}
	for _, pid := range slices.Sorted(maps.Keys(p.stop.recipients)) {
		if r := p.stop.recipients[pid]; r.adopted && r.steps > 0 {
			m.do(Send{pid, sig})
		}
	}
}

func (e Frozen) applyTo(m *Machine) {
	for _, p := range m.programs {
		if p.phase == active && p.subject() == e.PID {
			p.frozen = e.Frozen
			if p.frozen && p.stop != nil && len(p.stop.sent) > 0 {
				m.do(Send{e.PID, syscall.SIGCONT})
			}
		}
	}
}
