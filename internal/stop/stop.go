package stop

import (
	"fmt"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/clock"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/signals"
)

// Stage is how far a stop has come.
type Stage uint8

const (
	AwaitingSetup Stage = iota // a first-time set-up may be under way, and nothing has been done
	PreStop                    // the pre-stop command runs, and no signal has been sent
	Signalling                 // the stop signals are going out
	Killing                    // a deadline has passed, and all that is left gets KILL
	Abandoned                  // some process has outlasted KILL, and candor has given up on it
	Finished                   // no process is left
)

// Stop is the ending of one run.
type Stop struct {
	plan      Plan
	processes *Processes
	world     World
	stage     Stage
	began     time.Time
	hookAt    time.Time // when the pre-stop command had its turn
	// limits are the times at which the stop turns to KILL.
	limits []limit

	step       int // the present one of plan.Steps, from 1; 0 before the first
	stepAt     time.Time
	sent       []syscall.Signal
	recipients map[process.PID]*recipient
	group      groupSignal

	// lookOutdated is set until a survey has been asked for since the last step or ending.
	// An older one shows the tree as it was before, so nothing may be concluded from it.
	lookOutdated bool
	looked       bool // some survey has shown the tree
	shellWarned  bool

	// mayHavePassedOn means that a wrapper has handled a signal, and so may have sent one of its own.
	mayHavePassedOn bool
	// restrained are the wrappers that candor keeps frozen, so that they cannot KILL the server.
	restrained []process.PID

	turn  turn
	blame blame
	drain drain
	kill  kill
}

// Begin starts a stop. The first signal follows in Advance.
func Begin(plan Plan, processes *Processes, world World) *Stop {
	s := &Stop{plan: plan, processes: processes, world: world, stage: Signalling, began: world.Now(), recipients: map[process.PID]*recipient{}}
	if plan.Origin == Itself {
		return s
	}
	s.KillAfter(s.began, plan.Timeout)
	if plan.AwaitSetup {
		s.stage = AwaitingSetup
	} else {
		s.beginPreStop()
	}
	return s
}

func (s *Stop) beginPreStop() {
	s.stage, s.hookAt = Signalling, s.world.Now()
	if s.plan.Hook != nil && !s.draining() {
		s.stage = PreStop
		s.world.RunHook()
	}
}

// Stage returns how far the stop has come.
func (s *Stop) Stage() Stage { return s.stage }

// Origin returns who wanted the stop.
func (s *Stop) Origin() Origin { return s.plan.Origin }

// Began returns when the stop began.
func (s *Stop) Began() time.Time { return s.began }

// Bounded reports whether the stop has a deadline, and so is sure to end.
func (s *Stop) Bounded() bool { return len(s.limits) > 0 || s.plan.Origin == Itself }

// Over reports whether nothing more will be done.
func (s *Stop) Over() bool { return s.stage == Finished || s.stage == Abandoned }

// Sent returns the signals that were sent in order to stop the program. A death by one of them is clean.
func (s *Stop) Sent() []syscall.Signal { return s.sent }

// HookDone says that the pre-stop command has ended, however that went.
func (s *Stop) HookDone() {
	if s.stage == PreStop {
		s.stage = Signalling
	}
}

// Join makes sig, the signal of a stop request, part of a stop that had begun with another.
func (s *Stop) Join(sig syscall.Signal) {
	if len(s.sent) == 0 {
		s.plan.Steps = []model.StopStep{{Signal: sig}}
	} else if sig != s.signal() {
		s.plan.Steps = append(s.plan.Steps, model.StopStep{Signal: sig})
	}
}

// Advance does what has become due. nothingLeft says that the run is known to have no process to wait for.
func (s *Stop) Advance(nothingLeft bool) {
	if first := s.firstLimit(); s.stage < Killing && s.reached(first.at()) {
		s.beginKilling(fmt.Sprintf("still running after %s (%s)", human.Duration(first.timeout), first.flag))
	}
	if s.stage == PreStop && s.reached(s.hookDeadline()) {
		s.stage = Signalling
		s.killHook()
	}
	switch {
	case s.stage <= PreStop || s.Over():
	case s.draining() && nothingLeft:
		s.stage = Finished
	case s.stage == Killing:
		s.advanceKilling()
	default:
		s.advanceSteps()
		if s.stage == Signalling && !s.draining() {
			s.pursueMain()
		}
	}
}

// hookDeadline leaves the stop signal its turn before the KILL, however long the pre-stop command may take.
func (s *Stop) hookDeadline() time.Time {
	if left := s.plan.Timeout - s.hookAt.Sub(s.began); s.plan.Timeout > 0 && s.plan.HookTimeout >= left {
		return s.hookAt.Add(left / 2)
	}
	return s.hookAt.Add(s.plan.HookTimeout)
}

func (s *Stop) killHook() {
	s.world.KillHook()
	s.world.Log(model.Warn, "the pre-stop command did not finish in time and was killed; the stop goes on (see --pre-stop-timeout)")
}

// signal returns the signal of the present step.
func (s *Stop) signal() syscall.Signal { return s.plan.Steps[s.step-1].Signal }

// nextStepAt is the zero time after the last step.
func (s *Stop) nextStepAt() time.Time {
	switch s.step {
	case 0:
		return s.began
	case len(s.plan.Steps):
		return time.Time{}
	}
	return s.stepAt.Add(s.plan.Steps[s.step-1].Wait)
}

func (s *Stop) advanceSteps() {
	if !s.reached(s.nextStepAt()) {
		return
	}
	if s.step > 0 && !s.draining() {
		if s.plan.SeeksServer && len(s.sent) == 0 {
			return // Until a survey has shown the server, a signal could go to the wrong process.
		}
		s.signalUnseen() // However short the wait, no step is skipped.
	}
	s.step, s.stepAt, s.lookOutdated = s.step+1, s.world.Now(), true
	if s.signal() == syscall.SIGKILL {
		s.beginKilling("as --stop-signal says")
	} else if s.step > 1 {
		s.world.Log(model.Info, "%s is still running; going on to SIG%s", s.plan.Program, signals.Name(s.signal()))
	}
}

// Deadlines adds the times at which Advance may have something to do.
func (s *Stop) Deadlines(next *clock.Next) {
	if s.stage < Killing {
		next.Add(s.firstLimit().at())
	}
	switch s.stage {
	case AwaitingSetup:
		next.Add(s.SetupDeadline())
	case PreStop:
		next.Add(s.hookDeadline())
	case Signalling:
		next.Add(s.nextStepAt())
		if !s.draining() {
			next.Add(s.unseenSignalAt(), s.shellWarningAt())
		}
	case Killing:
		next.Add(s.abandonAt())
	}
}

func (s *Stop) reached(t time.Time) bool { return clock.Reached(s.world.Now(), t) }
