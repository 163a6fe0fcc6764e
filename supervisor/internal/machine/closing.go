package machine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// phase is where the container is in its life. It only moves forward.
type phase uint8

const (
	open        phase = iota // programs start and restart
	closingDown              // nothing starts any more, and the programs are stopped in reverse order
	sweeping                 // every program has ended, and the processes that belonged to none are stopped
	finished                 // Finish has been given
)

// helpersTurn is how long the programs that are not main may, all together, keep the signal from a main one.
const helpersTurn = 5 * time.Second

// closing is what is known about the end of the container.
type closing struct {
	detail      string // what began it
	request     Signal // zero until a stop is requested
	requestedAt time.Time
	turnBegan   time.Time        // when the closing began, or the main program that held up the rest ended
	verdict     *exitcode.Ending // the ending that the container exits with, so far
	sweep       *stop.Stop       // in the phase sweeping
}

func (c *closing) requested() bool { return c.request.Signal != 0 }

// close begins the end of the container, unless that has begun.
func (m *Machine) close(detail string) {
	if m.phase == open {
		m.phase, m.closing.detail, m.closing.turnBegan = closingDown, detail, m.now
	}
}

func (m *Machine) requestStop(e Signal) {
	detail := "SIG" + signals.Name(e.Signal) + " to candor"
	m.close(detail)
	m.closing.request, m.closing.requestedAt = e, m.now
	m.closing.verdict = cmp.Or(m.closing.verdict, e.Failure)
	for s := range m.stops {
		s.KillAfter(m.now, m.cfg.StopTimeout)
	}
	for _, p := range m.programs {
		if p.hasProcesses() {
			p.run.request, p.run.requestedAt = e, m.now
		}
		// Where --stop-signal has not fixed the signal, the request chooses it, also for a stop that is under way.
		if sig := p.rewrite(e.Signal); p.ending() && sig != 0 && len(p.cfg.Stop.Steps) == 0 {
			p.run.stop.Join(sig)
		}
		if p.cfg.Main && p.undisturbed() {
			if reason, evidence := m.reasonForRequest(p); reason != exitcode.Stopped {
				detail = evidence
			}
		}
	}
	m.do(Stopping{Detail: detail, Requested: true})
}

// stops yields every stop that is under way.
func (m *Machine) stops(yield func(*stop.Stop) bool) {
	for _, p := range m.programs {
		if p.ending() && !yield(p.run.stop) {
			return
		}
	}
	if m.phase == sweeping {
		yield(m.closing.sweep)
	}
}

// reasonForRequest looks behind a stop request, because a kubelet kills a container for the probes that candor failed.
func (m *Machine) reasonForRequest(p *program) (exitcode.Reason, string) {
	switch request := m.closing.request; {
	case !m.closing.requested():
	case p.run.oom.suspected() && m.stopsForOOM(p, p.run.oom.at):
		return exitcode.OOM, survivedOOM(p)
	case p.whyNotLive() != "" && (request.LiveRefused || p.failingLiveCheck() != ""):
		// A freeze alone may be somebody's Ctrl-Z, so it counts only if a probe has been told of it.
		return exitcode.Unhealthy, fmt.Sprintf("%s was failing liveness when the stop was requested (%s)", p.cfg.Name, p.whyNotLive())
	case p.hungCheck(m.closing.requestedAt) != "":
		return exitcode.Unhealthy, fmt.Sprintf("%s was not answering when the stop was requested (%s)", p.cfg.Name, p.hungCheck(m.closing.requestedAt))
	case request.StartupRefused && p.shownState() == model.Starting && p.cfg.Main:
		return exitcode.NeverReady, fmt.Sprintf("%s had failed its start-up probe when the stop was requested (%s)", p.cfg.Name, p.notReady())
	}
	return exitcode.Stopped, m.closing.detail
}

// retire takes note of a program that will not start again by itself. If it is main, the container ends.
func (m *Machine) retire(p *program) {
	p.transition(exited)
	m.replyRefused(&p.awaitingStart, "the container is ending")
	if !p.cfg.Main {
		return
	}
	m.close(p.cfg.Name + " had ended")
	later := m.programs[slices.Index(m.programs, p)+1:]
	if !slices.ContainsFunc(later, func(other *program) bool { return other.cfg.Main && other.hasProcesses() }) {
		m.closing.turnBegan = m.now // The helpers that come before it have been waiting for it.
	}
	if v := m.closing.verdict; v == nil || !v.Reason.Failure() && p.last.Reason.Failure() {
		m.closing.verdict = p.last
	}
}

func (m *Machine) advanceContainer() {
	if m.phase == open {
		m.closeIfHopeless()
	}
	switch m.phase {
	case open:
		m.startNext()
	case closingDown:
		m.stopPrograms()
	case sweeping:
		m.advanceSweep()
	}
}

// closeIfHopeless ends a container with no main program once nothing runs and something has failed.
func (m *Machine) closeIfHopeless() {
	if m.cfg.Traits.OutliveFailures || m.hasMain() {
		return
	}
	var failure *exitcode.Ending
	for _, p := range m.programs {
		if p.cfg.Traits.Auxiliary {
			continue
		}
		if p.state != exited && (p.state != held || p.starts > 0) {
			return
		}
		if p.last != p.outlived && p.last.Reason.Failure() {
			failure = p.last
		}
	}
	if failure != nil {
		m.close("nothing runs any more")
		m.closing.verdict = failure
	}
}

// stopPrograms stops the programs in reverse order, and then moves on to the sweep.
func (m *Machine) stopPrograms() {
	for _, p := range m.programs {
		if !p.hasProcesses() && p.state != exited {
			m.cancel(p)
		}
	}
	for _, p := range slices.Backward(m.programs) {
		if p.undisturbed() {
			reason, detail := m.reasonForRequest(p)
			m.beginStop(p, m.plan(p, stop.Request), reason, detail)
		}
		if !p.ending() {
			continue
		}
		if s := p.run.stop; !m.closing.requested() && !s.Bounded() {
			s.KillAfter(s.Began(), stop.OwnTimeout)
			m.log(model.Info, p, "%s gets KILL if it takes more than %s", p.cfg.Name, text.Duration(stop.OwnTimeout))
		}
		if !m.reached(m.orderEndsAt()) && (p.cfg.Main || !m.reached(m.helpersTurnEndsAt())) {
			return
		}
	}
	if !slices.ContainsFunc(m.programs, (*program).hasProcesses) {
		m.beginSweep()
	}
}

// orderEndsAt is when all programs are stopped at once, so that none meets KILL before its own signal.
func (m *Machine) orderEndsAt() time.Time {
	if !m.closing.requested() {
		return time.Time{}
	}
	return model.Deadline(m.closing.requestedAt, m.cfg.StopTimeout/2)
}

func (m *Machine) helpersTurnEndsAt() time.Time { return m.closing.turnBegan.Add(helpersTurn) }

func (m *Machine) closingDeadlines(next *model.NextDeadline) {
	switch m.phase {
	case closingDown:
		next.Add(m.orderEndsAt(), m.helpersTurnEndsAt())
	case sweeping:
		m.closing.sweep.Deadlines(next)
	}
}

// cancel retires a program that has no process. If it ran before, that ending stands.
func (m *Machine) cancel(p *program) {
	switch {
	case p.last != nil || !p.cfg.Main:
		m.do(Release{p.id})
		m.retire(p)
	case m.closing.request.StartupRefused && p.shownState() != model.Held:
		m.refuse(p, Refused{Reason: exitcode.NeverReady, Detail: "it had failed its start-up probe when the stop was requested (" + p.notReady() + ")"})
	default:
		m.refuse(p, Refused{Reason: exitcode.Stopped, Detail: "the container was stopped first (" + m.closing.detail + ")"})
	}
}
