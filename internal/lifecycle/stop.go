package lifecycle

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/signals"
)

const (
	// ownStopTimeout bounds a stop that has no orchestrator's timer behind it.
	ownStopTimeout = 5 * time.Minute
	// lookFirst is the longest that a stop signal waits for a look at its recipient.
	lookFirst = 50 * time.Millisecond
	// patience is how long a shell may sit on a stop unremarked, and a process may outlast KILL.
	patience = 10 * time.Second
)

// stop is the ending of one run, from whatever began it until the tree is gone.
type stop struct {
	cause   exitcode.Reason // empty if the program ended by itself
	detail  string
	own     bool // candor began it
	order   Verb // Hold or Restart, if an administrator is waiting
	began   time.Time
	timeout time.Duration
	hookBy  time.Time // set while the pre-stop command runs

	steps       []model.StopStep
	step        int // the present one, from 1; 0 before the first
	stepAt      time.Time
	groupStep   int  // the last one that the process group got
	groupUnseen bool // and its members at that time are not known yet
	sent        []syscall.Signal
	recipients  map[process.PID]*recipient
	freshFrom   uint64 // the first survey that is new enough to act on
	empties     int    // surveys in a row that found nothing
	warned      bool

	killAt    time.Time // when candor turned to KILL
	killWhy   string
	killed    string
	excused   bool // what is killed could not be stopped, so the reason stands
	deafKills int
	abandoned bool
}

func (s *stop) signal() syscall.Signal { return s.steps[s.step-1].Signal }

func (m *Machine) newStop(p *program, cause exitcode.Reason, detail string, received syscall.Signal) *stop {
	s := &stop{cause: cause, detail: detail, began: m.now, steps: p.cfg.Stop.Steps, recipients: map[process.PID]*recipient{}}
	if len(s.steps) == 0 {
		s.steps = []model.StopStep{{Signal: cmp.Or(p.rewrite(cmp.Or(received, syscall.SIGTERM)), syscall.SIGTERM)}}
	}
	return s
}

func (m *Machine) beginStop(p *program, cause exitcode.Reason, detail string, received syscall.Signal) {
	p.stop = m.newStop(p, cause, detail, received)
	p.stop.timeout = p.cfg.Stop.Timeout
	p.oom.beforeStop = !p.oom.at.IsZero()
	m.do(EndChecks{p.id})
	if cause == exitcode.Stopped {
		m.log(model.Info, p, "stopping %s with SIG%s (%s)", p.cfg.Name, signals.Name(p.stop.steps[0].Signal), detail)
	} else if received != 0 {
		m.log(model.Warn, p, "%s; stopping it", detail)
	}
	if p.cfg.Stop.Hook != nil {
		timeout := p.cfg.Stop.HookTimeout
		if p.stop.timeout > 0 && timeout >= p.stop.timeout {
			timeout = p.stop.timeout / 2 // the signal has to come before the KILL
		}
		p.stop.hookBy = m.now.Add(timeout)
		m.do(RunHook{p.id})
	}
}

// giveUpOn begins a stop of candor's own.
func (m *Machine) giveUpOn(p *program, cause exitcode.Reason, detail string) {
	timeout := cmp.Or(p.cfg.Stop.Timeout, ownStopTimeout)
	m.log(model.Error, p, "%s; stopping it, with KILL after %s (--stop-timeout)", detail, human.Duration(timeout))
	if p.cfg.Main {
		m.do(Stopping{Detail: detail})
	}
	m.beginStop(p, cause, detail, 0)
	p.stop.own, p.stop.timeout = true, timeout
}

func (e HookDone) applyTo(m *Machine) {
	if p := m.current(e.Run, active, draining); p != nil && p.stop != nil {
		p.stop.hookBy = time.Time{}
	}
}

func (m *Machine) advanceStop(p *program) {
	s := p.stop
	if s.killAt.IsZero() {
		m.watchDeadlines(p)
	}
	if !s.hookBy.IsZero() {
		if s.killAt.IsZero() && !m.due(s.hookBy) {
			return
		}
		s.hookBy = time.Time{}
		m.do(KillHook{p.id})
		m.log(model.Warn, p, "the pre-stop command did not finish in time and was killed; the stop goes on (see --pre-stop-timeout)")
	}
	if p.phase == draining && (m.childless || m.cfg.Compat.AbandonLeftovers) {
		m.conclude(p)
		return
	}
	if s.killAt.IsZero() {
		m.advanceSteps(p)
	}
	switch {
	case !s.killAt.IsZero() && m.due(s.killAt.Add(patience)):
		m.abandon(p)
	case !s.killAt.IsZero(), p.phase == draining:
		m.pollTree(p)
	default:
		m.pursueSubject(p)
	}
}

func (m *Machine) watchDeadlines(p *program) {
	s := p.stop
	overdue := func(timeout time.Duration, flag string) {
		m.beginKilling(p, fmt.Sprintf("still running after %s (%s)", human.Duration(timeout), flag))
	}
	switch {
	case m.due(limit(s.began, s.timeout)):
		overdue(s.timeout, "--stop-timeout")
	case m.closing != nil && m.closing.request.Signal != 0 && m.due(limit(m.closing.requestedAt, m.cfg.StopTimeout)):
		overdue(m.cfg.StopTimeout, "--stop-timeout")
	case s.cause == "" && m.due(p.endedAt.Add(p.cfg.Stop.LeftoverTimeout)):
		overdue(p.cfg.Stop.LeftoverTimeout, "--leftover-timeout")
	}
}

func (m *Machine) advanceSteps(p *program) {
	s := p.stop
	if s.step > 0 && (s.step == len(s.steps) || !m.due(s.stepAt.Add(s.steps[s.step-1].Wait))) {
		return
	}
	if s.step > 0 && p.phase == active {
		m.signalUnseen(p) // however short the wait, no step is skipped
	}
	s.step, s.stepAt, s.freshFrom = s.step+1, m.now, m.survey.number+1
	if s.signal() == syscall.SIGKILL {
		m.beginKilling(p, "as --stop-signal says")
	} else if s.step > 1 {
		m.log(model.Info, p, "%s is still running; going on to SIG%s", p.cfg.Name, signals.Name(s.signal()))
	}
	m.due(limit(s.stepAt, s.steps[s.step-1].Wait))
}
