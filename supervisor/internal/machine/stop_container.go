package machine

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// nonMainTimeout is how long a main program (one whose end ends the container) waits for all non-main programs to stop before it does.
const nonMainTimeout = 5 * time.Second

// closingState is the state of a container that has begun to end.
type closingState struct {
	detail       string // what began the closing, in words
	request      stopRequest
	nonMainSince time.Time        // when nonMainTimeout began to run
	ending       *exitcode.Ending // the reason and code that the container exits with, so far; see exit_code.go
	sweep        *stop.Stop       // the last stop, of the processes that belong to no program; set in the phase sweeping
}

// stopRequest is the first stop signal that candor has received. It is zero until there is one.
type stopRequest struct {
	signal syscall.Signal
	at     time.Time
	// These say that candor had answered the kubelet's last such probe with a failure, which may be why the kubelet sent the signal.
	startupProbeFailed, livenessProbeFailed bool
}

func (r stopRequest) received() bool { return r.signal != 0 }

// beginClosing moves an open container to the phase closingDown. A later call changes nothing.
func (m *Machine) beginClosing(detail string) {
	if m.phase == open {
		m.phase, m.closing.detail, m.closing.nonMainSince = closingDown, detail, m.now
	}
}

// requestStop handles the first stop signal. The programs' stops follow in stopPrograms.
func (m *Machine) requestStop(e Signal) {
	detail := "SIG" + signals.Name(e.Signal) + " to candor"
	m.beginClosing(detail)
	m.closing.request = stopRequest{
		signal: e.Signal, at: m.now, startupProbeFailed: e.StartupProbeFailed, livenessProbeFailed: e.LivenessProbeFailed,
	}
	m.closing.ending = cmp.Or(m.closing.ending, e.Failure)
	for s := range m.stops {
		m.applyStopTimeout(s)
	}
	for _, p := range m.programs {
		if p.hasRun() {
			p.run.request = m.closing.request
		}
		// With no --stop-signal, a program gets the signal that candor received, even if it is already being stopped, as by `candor hold`.
		if sig := p.mapSignal(e.Signal); p.inStop() && sig != 0 && len(p.cfg.Stop.Steps) == 0 {
			p.run.stop.AddSignal(sig)
		}
		if p.cfg.Main && p.active() {
			if trigger, failure := m.closingTrigger(p); trigger != exitcode.Stopped {
				detail = failure
			}
		}
	}
	m.emit(StopBegan{Detail: detail, Requested: true})
}

// applyStopTimeout gives a stop the container's --stop-timeout, which runs from the stop request.
func (m *Machine) applyStopTimeout(s *stop.Stop) {
	if m.closing.request.received() {
		s.KillAfter(m.closing.request.at, m.cfg.StopTimeout)
	}
}

// stops yields every stop that is under way.
func (m *Machine) stops(yield func(*stop.Stop) bool) {
	for _, p := range m.programs {
		if p.inStop() && !yield(p.run.stop) {
			return
		}
	}
	if m.phase == sweeping {
		yield(m.closing.sweep)
	}
}

// closingTrigger returns the reason to report for a program that stops cleanly as the container closes. Usually that is Stopped.
// It is a failure if the program was failing when the stop signal came, because a kubelet sends SIGTERM for a failed probe too.
func (m *Machine) closingTrigger(p *program) (trigger exitcode.Reason, detail string) {
	switch request, name := m.closing.request, p.cfg.Name; {
	case !request.received():
	case p.run.oomKill.happened() && m.stopsForSurvivedOOM(p, p.run.oomKill.at):
		return exitcode.OOM, p.survivedOOMDetail()
	case p.livenessFailure() != "" && (request.livenessProbeFailed || p.failingLiveCheck() != ""):
		// A suspended program whose checks have not failed may just have had a Ctrl-Z, so it is unhealthy only if the kubelet's probe failed.
		return exitcode.Unhealthy, fmt.Sprintf("%s was failing liveness when the stop was requested (%s)", name, p.livenessFailure())
	case p.hungCheck(request.at) != "":
		return exitcode.Unhealthy, fmt.Sprintf("%s was not answering when the stop was requested (%s)", name, p.hungCheck(request.at))
	case request.startupProbeFailed && p.publicState() == model.Starting && p.cfg.Main:
		return exitcode.NeverReady, fmt.Sprintf("%s had failed its start-up probe when the stop was requested (%s)", name, p.whyNotReady())
	}
	return exitcode.Stopped, m.closing.detail
}

// stopPrograms stops the programs in the reverse of their start order, and then the processes that belong to no program.
func (m *Machine) stopPrograms() {
	for _, p := range m.programs {
		if !p.hasRun() && p.state != exited {
			m.cancelStart(p)
		}
	}
	for _, p := range slices.Backward(m.programs) {
		if p.active() {
			trigger, detail := m.closingTrigger(p)
			m.beginStop(p, m.planStop(p, stop.ByRequest), trigger, detail)
		}
		if !p.inStop() {
			continue
		}
		if s := p.run.stop; !m.closing.request.received() && !s.HasDeadline() {
			s.KillAfter(s.Began(), stop.FallbackTimeout)
			m.log(model.Info, p, "%s gets KILL if it takes more than %s", p.cfg.Name, text.Duration(stop.FallbackTimeout))
		}
		if !m.reached(m.stopAllAt()) && (p.cfg.Main || !m.reached(m.nonMainDeadline())) {
			return
		}
	}
	if !slices.ContainsFunc(m.programs, (*program).hasRun) {
		m.beginSweep()
	}
}

// stopAllAt returns when the reverse order is given up and all programs are stopped at once: halfway through --stop-timeout,
// so that none gets SIGKILL before its stop signal.
func (m *Machine) stopAllAt() time.Time {
	if !m.closing.request.received() {
		return time.Time{}
	}
	return model.Deadline(m.closing.request.at, m.cfg.StopTimeout/2)
}

func (m *Machine) nonMainDeadline() time.Time { return m.closing.nonMainSince.Add(nonMainTimeout) }

// cancelStart moves a program that has no process to the state exited, as the container closes.
// If the program ran before, it keeps the reason and exit code of its last run.
func (m *Machine) cancelStart(p *program) {
	switch {
	case p.lastEnding != nil || !p.cfg.Main:
		m.emit(Release{p.id})
		m.retire(p)
	case m.closing.request.startupProbeFailed && p.publicState() != model.Held:
		detail := "it had failed its start-up probe when the stop was requested (" + p.whyNotReady() + ")"
		m.refuseStart(p, StartRefused{Reason: exitcode.NeverReady, Detail: detail})
	default:
		m.refuseStart(p, StartRefused{Reason: exitcode.Stopped, Detail: "the container was stopped first (" + m.closing.detail + ")"})
	}
}

// beginSweep stops the processes that belong to no program. It treats them as leftovers: processes that remain after a program has ended.
func (m *Machine) beginSweep() {
	if m.childless || m.cfg.Traits.AbandonLeftovers || m.hasUnkillable {
		m.finish("")
		return
	}
	plan := stop.Plan{Program: "the container", Initiator: stop.ByItself, Stop: model.Stop{
		Steps: []model.StopStep{{Signal: syscall.SIGTERM}}, LeftoverTimeout: m.leadProgram().cfg.Stop.LeftoverTimeout,
	}}
	if m.closing.request.received() {
		plan.Initiator = stop.ByRequest
	}
	sweep := stop.Begin(plan, &stop.Processes{}, stopHost{m: m})
	sweep.BeginStoppingLeftovers()
	m.applyStopTimeout(sweep)
	m.phase, m.closing.sweep = sweeping, sweep
	m.log(model.Debug, nil, "stopping the processes that belong to no program")
}

func (m *Machine) advanceSweep() {
	sweep := m.closing.sweep
	sweep.Advance(m.childless)
	if sweep.Over() {
		m.finish(sweep.KilledDetail())
	}
}
