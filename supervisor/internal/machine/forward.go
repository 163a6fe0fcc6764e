package machine

import (
	"slices"
	"syscall"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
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
		switch to := p.rewrite(sig); {
		case !p.cfg.Main || !p.mainLives() || to == 0:
		case m.seeksServer(p) && p.run.Server(p.run.Command) == nil && !p.cfg.SignalGroup:
			m.unchanged = false
			p.run.awaitingSurvey = withSignal(p.run.awaitingSurvey, to) // Repeats merge, as they do in the kernel.
		default:
			m.signalProgram(p, to)
		}
	}
	if m.cfg.Traits.SuspendAlong && (sig == syscall.SIGTSTP || sig == syscall.SIGTTIN || sig == syscall.SIGTTOU) {
		m.do(Suspend{})
	}
}

// signalProgram passes on a signal that is no stop request.
func (m *Machine) signalProgram(p *program, sig syscall.Signal) {
	p.run.forwarded = withSignal(p.run.forwarded, sig)
	p.run.Signal(stopWorld{m, p}, sig, p.cfg.SignalGroup)
}

func withSignal(list []syscall.Signal, sig syscall.Signal) []syscall.Signal {
	if slices.Contains(list, sig) {
		return list
	}
	return append(list, sig)
}

// forwardAwaited gives each signal that has waited for a survey to the topmost wrapper that handles it, and else to the main process.
func (m *Machine) forwardAwaited(p *program) {
	r := p.run
	for _, sig := range r.awaitingSurvey {
		if i := slices.IndexFunc(r.Wrappers, func(w model.Process) bool { return server.Handles(w, sig) }); i >= 0 && len(r.Servers) > 0 {
			r.forwarded = withSignal(r.forwarded, sig)
			m.do(Send{r.Wrappers[i].PID, sig})
		} else {
			m.signalProgram(p, sig)
		}
	}
	r.awaitingSurvey = nil
}

// repeatRequest passes a request on to the stops under way, except where the user has said how the program is stopped.
func (m *Machine) repeatRequest(received syscall.Signal) {
	for _, p := range m.programs {
		if m.endSetupWait(p, "a second stop request has come") {
			continue
		}
		if sig := p.rewrite(received); p.ending() && sig != 0 && len(p.cfg.Stop.Steps) == 0 && p.cfg.Stop.PreStop == nil {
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
