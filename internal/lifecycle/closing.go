package lifecycle

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/signals"
)

// helperTurn is how long a helper that is slow to stop may keep the signal from the next program.
const helperTurn = 5 * time.Second

// closing is the end of the container. Once it has begun, nothing starts.
type closing struct {
	detail      string
	request     Signal // zero until a stop is requested
	requestedAt time.Time
	verdict     *exitcode.Ending
}

func (m *Machine) requestStop(e Signal) {
	detail := "SIG" + signals.Name(e.Signal) + " to candor"
	if m.closing == nil {
		m.closing = &closing{detail: detail}
	}
	m.closing.request, m.closing.requestedAt = e, m.now
	for _, p := range m.programs {
		if cause, evidence := m.causeOfRequest(p); cause != exitcode.Stopped && p.cfg.Main && p.stop == nil {
			detail = evidence
		}
	}
	m.do(Stopping{Detail: detail, Requested: true})
}

// causeOfRequest looks behind a stop request: a kubelet kills a container for the probes that candor failed.
func (m *Machine) causeOfRequest(p *program) (exitcode.Reason, string) {
	request := m.closing.request
	switch failing := p.failingLiveCheck(); {
	case request.Signal == 0 || p.phase != active:
	case !p.oom.at.IsZero() && m.actsOnOOM(p):
		return exitcode.OOM, survivedOOM(p)
	case failing != "" || p.frozen && request.LiveRefused:
		return exitcode.Unhealthy, fmt.Sprintf("%s was failing liveness when the stop was requested (%s)", p.cfg.Name, p.notLive())
	case request.StartupRefused && !p.wasReady && p.cfg.Main:
		return exitcode.NeverReady, fmt.Sprintf("%s had failed its start-up probe when the stop was requested (%s)", p.cfg.Name, p.notReady())
	}
	return exitcode.Stopped, m.closing.detail
}

// retire takes note of a program that will not start again by itself.
func (m *Machine) retire(p *program) {
	p.phase = exited
	m.reply(&p.awaitingStart, "the container is ending")
	if !p.cfg.Main {
		return
	}
	if m.closing == nil {
		m.closing = &closing{detail: p.cfg.Name + " had ended"}
	}
	if v := m.closing.verdict; v == nil || !v.Reason.Failure() && p.last.Reason.Failure() {
		m.closing.verdict = p.last
	}
}

// closeIfHopeless ends a container with no main program once nothing runs and something has failed.
func (m *Machine) closeIfHopeless() {
	if m.closing != nil || m.cfg.Compat.OutliveFailures || m.hasMain() {
		return
	}
	var failure *exitcode.Ending
	for _, p := range m.programs {
		if p.phase != exited && (p.phase != held || p.starts > 0) {
			return
		}
		if p.last != nil && p.last.Reason.Failure() {
			failure = p.last
		}
	}
	if failure != nil {
		m.closing = &closing{detail: "nothing runs any more", verdict: failure}
	}
}

// advanceClosing stops the programs in reverse order, and then finishes.
func (m *Machine) advanceClosing() {
	for _, p := range m.programs {
		if !p.live() && p.phase != exited {
			m.cancel(p)
		}
	}
	for _, p := range slices.Backward(m.programs) {
		if !p.live() {
			continue
		}
		if p.stop == nil {
			cause, detail := m.causeOfRequest(p)
			m.beginStop(p, cause, detail, m.closing.request.Signal)
		}
		if m.closing.request.Signal == 0 && p.stop.timeout == 0 && p.stop.cause != "" {
			p.stop.timeout = ownStopTimeout
			m.log(model.Info, p, "%s gets KILL if it takes more than %s", p.cfg.Name, human.Duration(ownStopTimeout))
		}
		if m.holdsUpTheNext(p) {
			return
		}
	}
	if slices.ContainsFunc(m.all(), (*program).live) {
		return
	}
	if m.strays == nil && !m.childless && !m.cfg.Compat.AbandonLeftovers && !m.abandoned {
		m.sweepStrays()
		return
	}
	m.finish()
}

// holdsUpTheNext keeps the order, but never so long that a program would meet KILL before its own signal.
func (m *Machine) holdsUpTheNext(p *program) bool {
	if m.closing.request.Signal != 0 && m.due(limit(m.closing.requestedAt, m.cfg.StopTimeout/2)) {
		return false
	}
	return p.cfg.Main || !m.due(p.stop.began.Add(helperTurn))
}

// cancel retires a program that has no process. If it ran before, that ending stands.
func (m *Machine) cancel(p *program) {
	switch {
	case p.last != nil || !p.cfg.Main:
		m.do(Release{p.id})
		m.retire(p)
	case m.closing.request.StartupRefused && p.state() != status.Held:
		m.refuse(p, Refused{Reason: exitcode.NeverReady, Detail: "it had failed its start-up probe when the stop was requested (" + p.notReady() + ")"})
	default:
		m.refuse(p, Refused{Reason: exitcode.Stopped, Detail: "the container was stopped first (" + m.closing.detail + ")"})
	}
}

// sweepStrays drains what left its program's process group, as if it were one more program.
func (m *Machine) sweepStrays() {
	m.strays = newProgram(len(m.programs), &model.Program{
		Name: "the container", Stop: model.Stop{LeftoverTimeout: m.programs[0].cfg.Stop.LeftoverTimeout},
	})
	var cause exitcode.Reason
	if m.closing.request.Signal != 0 {
		cause = exitcode.Stopped
	}
	m.strays.stop = m.newStop(m.strays, cause, "", syscall.SIGTERM)
	m.subjectEnded(m.strays, exitcode.Status{})
	m.log(model.Debug, nil, "stopping the processes that belong to no program")
}

func (m *Machine) finish() {
	verdict := exitcode.Ending{Reason: exitcode.Stopped, Message: "candor: stopped: all programs were stopped (" + m.closing.detail + "). Exit code 0."}
	if m.closing.verdict != nil {
		verdict = *m.closing.verdict
	}
	if m.strays != nil && m.strays.stop.killed != "" && !verdict.Reason.Failure() {
		first := m.programs[max(0, slices.IndexFunc(m.programs, func(p *program) bool { return p.cfg.Main }))]
		verdict = first.cfg.Exit.Map.Apply(exitcode.Policy{}.Decide(exitcode.Facts{
			Program: "the last program", Uptime: first.endedAt.Sub(first.startedAt), Killed: m.strays.stop.killed,
		}))
	}
	m.finished, m.wake = true, time.Time{}
	m.do(Finish{verdict})
}
