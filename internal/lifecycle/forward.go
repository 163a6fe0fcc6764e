package lifecycle

import (
	"slices"
	"syscall"
)

func (e Signal) applyTo(m *Machine) {
	switch {
	case !slices.Contains(m.cfg.StopOn, e.Signal):
		m.unchanged = true
		m.forward(e.Signal)
	case slices.ContainsFunc(m.programs, func(p *program) bool { return p.cfg.Main && p.rewrite(e.Signal) == 0 }):
		m.unchanged = true // --signal-map drops it.
	case !m.closing.requested():
		m.requestStop(e)
	default:
		m.repeatRequest(e.Signal)
	}
}

// rewrite applies --signal-map. It returns 0 for a signal that is dropped.
func (p *program) rewrite(sig syscall.Signal) syscall.Signal {
	if to, mapped := p.cfg.SignalMap[sig]; mapped {
		return to
	}
	return sig
}

func (m *Machine) forward(sig syscall.Signal) {
	for _, p := range m.programs {
		if to := p.rewrite(sig); p.cfg.Main && p.mainLives() && to != 0 {
			m.signalProgram(p, to)
		}
	}
	if m.cfg.Compat.SuspendAlong && (sig == syscall.SIGTSTP || sig == syscall.SIGTTIN || sig == syscall.SIGTTOU) {
		m.do(Suspend{})
	}
}

// signalProgram passes on a signal that is no stop request.
func (m *Machine) signalProgram(p *program, sig syscall.Signal) {
	if !slices.Contains(p.run.forwarded, sig) {
		p.run.forwarded = append(p.run.forwarded, sig)
	}
	p.run.Signal(stopWorld{m, p}, sig, p.cfg.SignalGroup)
}

// repeatRequest passes a request on to the stops under way, except where the user has said how the program is stopped.
func (m *Machine) repeatRequest(received syscall.Signal) {
	for _, p := range m.programs {
		if sig := p.rewrite(received); p.ending() && sig != 0 && len(p.cfg.Stop.Steps) == 0 && p.cfg.Stop.Hook == nil {
			p.run.stop.Repeat(sig)
		}
	}
}

func (e Frozen) applyTo(m *Machine) {
	for _, p := range m.programs {
		if p.mainLives() && p.run.Main() == e.PID {
			p.run.Frozen, p.run.frozenAt = e.Frozen, m.now
			if e.Frozen && p.state == stopping {
				p.run.stop.MainFroze()
			}
		}
	}
}
