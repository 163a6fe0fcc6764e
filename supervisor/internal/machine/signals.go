package machine

import (
	"slices"
	"syscall"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// applyTo decides whether a signal to candor is a stop request, or is only to be forwarded.
func (e Signal) applyTo(m *Machine) {
	switch {
	case !slices.Contains(m.cfg.StopOn, e.Signal):
		m.unchanged = true
		m.forward(e.Signal)
	case slices.ContainsFunc(m.programs, func(p *program) bool { return p.cfg.Main && p.mapSignal(e.Signal) == 0 }):
		m.unchanged = true // The --signal-map of a main program (one whose end ends the container) drops the signal.
	case !m.closing.request.received():
		m.requestStop(e)
	default:
		m.repeatStopRequest(e.Signal)
	}
}

// mapSignal applies --signal-map. It returns 0 for a signal that is dropped.
func (p *program) mapSignal(sig syscall.Signal) syscall.Signal {
	if to, mapped := p.cfg.SignalMap[sig]; mapped {
		return to
	}
	return sig
}

// forward passes a signal that is no stop request on to the main programs.
func (m *Machine) forward(sig syscall.Signal) {
	for _, p := range m.programs {
		switch mapped := p.mapSignal(sig); {
		case !p.cfg.Main || !p.trackedAlive() || mapped == 0:
		case p.seeksServer() && !p.run.IsServer(p.run.CommandPID) && !p.cfg.SignalGroup:
			// Keep the signal until a snapshot of the process tree shows whether a script above the database's server handles it.
			// If the same signal comes again meanwhile, it is still sent only once, as the kernel does with pending signals.
			m.unchanged = false
			p.run.pendingSignals = appendUnique(p.run.pendingSignals, mapped)
		default:
			m.forwardTo(p, mapped)
		}
	}
	if m.cfg.Traits.SuspendAlong && (sig == syscall.SIGTSTP || sig == syscall.SIGTTIN || sig == syscall.SIGTTOU) {
		m.emit(Suspend{})
	}
}

// forwardTo sends a signal that is no stop request to the tracked process: the server if known, else the command that candor started.
// With --signal-group, the signal goes to the program's process group.
func (m *Machine) forwardTo(p *program, sig syscall.Signal) {
	p.run.forwarded = appendUnique(p.run.forwarded, sig)
	p.run.Signal(stopHost{m, p}, sig, p.cfg.SignalGroup)
}

func appendUnique(list []syscall.Signal, sig syscall.Signal) []syscall.Signal {
	if slices.Contains(list, sig) {
		return list
	}
	return append(list, sig)
}

// forwardPendingSignals sends each waiting signal to the topmost wrapper (a script or tool above the server) that has a handler for it.
// If no wrapper has one, the signal goes to the tracked process.
func (m *Machine) forwardPendingSignals(p *program) {
	r := p.run
	for _, sig := range r.pendingSignals {
		if i := slices.IndexFunc(r.Wrappers, func(w model.Process) bool { return server.Handles(w, sig) }); i >= 0 && len(r.Servers) > 0 {
			r.forwarded = appendUnique(r.forwarded, sig)
			m.emit(Send{r.Wrappers[i].PID, sig})
		} else {
			m.forwardTo(p, sig)
		}
	}
	r.pendingSignals = nil
}

// repeatStopRequest handles a further stop signal. A stop that is waiting for a new database to be created waits no longer.
// Any other stop forwards the signal, unless the program has a stop signal or a pre-stop command configured.
func (m *Machine) repeatStopRequest(received syscall.Signal) {
	for _, p := range m.programs {
		if m.abortSetupWait(p, "a second stop request has come") {
			continue
		}
		if sig := p.mapSignal(received); p.inStop() && sig != 0 && len(p.cfg.Stop.Steps) == 0 && p.cfg.Stop.PreStop == nil {
			p.run.stop.Repeat(sig)
		}
	}
}

func (e Frozen) applyTo(m *Machine) {
	for _, p := range m.programs {
		if p.trackedAlive() && p.run.Tracked() == e.PID {
			p.run.Frozen, p.run.frozenAt = e.Frozen, m.now
			if e.Frozen && p.state == stopping {
				p.run.stop.TrackedFroze()
			}
		}
	}
}
