package stop

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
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
	began     time.Time
	stage     Stage
	stageAt   time.Time
	limits    []limit

	step       int // the present one of plan.Steps, from 1; 0 before the first
	stepAt     time.Time
	stepSent   bool // some process has had it
	sent       []syscall.Signal
	recipients map[model.PID]*recipient
	// signalledAt is when the first signal went out, or the last turn began. What was born later may be at work for the stop.
	signalledAt time.Time
	group       groupSignal
	// surveyOutdated is set until a survey has been asked for since the last step or ending.
	surveyOutdated bool
	warned         bool      // of a wrapper that may be keeping the signal to itself
	refused        bool      // the server has said that it will not stop
	askedAt        time.Time // when a server last had its signal

	turn  turn
	drain drain
	kill  kill
}

// Begin starts a stop. The first signal follows in Advance.
func Begin(plan Plan, processes *Processes, world World) *Stop {
	s := &Stop{plan: plan, processes: processes, world: world, began: world.Now(), recipients: map[model.PID]*recipient{}}
	if plan.Origin == Itself {
		s.KillAfter(s.began, cmp.Or(plan.Timeout, OwnTimeout))
		s.enter(Signalling)
		return s
	}
	s.KillAfter(s.began, plan.Timeout)
	s.enter(AwaitingSetup)
	if !plan.AwaitSetup {
		s.EndSetupWait()
	}
	return s
}

func (s *Stop) enter(stage Stage) { s.stage, s.stageAt = stage, s.world.Now() }

// EndSetupWait moves a stop on from the stage AwaitingSetup, however the set-up went.
func (s *Stop) EndSetupWait() {
	switch {
	case s.stage != AwaitingSetup:
	case s.plan.PreStop != nil && !s.draining():
		s.enter(PreStop)
		s.world.RunHook()
	default:
		s.enter(Signalling)
	}
}

// AwaitSetupAgain takes back a stop that went ahead just before a set-up began. Only its deadlines are kept.
func (s *Stop) AwaitSetupAgain() {
	if s.stage == PreStop {
		s.world.KillHook()
	}
	if s.stage < Killing {
		s.thaw()
		*s = Stop{plan: s.plan, processes: s.processes, world: s.world, began: s.began, stageAt: s.began, limits: s.limits, recipients: map[model.PID]*recipient{}}
	}
}

// Stage returns how far the stop has come.
func (s *Stop) Stage() Stage { return s.stage }

// Origin returns who wanted the stop.
func (s *Stop) Origin() Initiator { return s.plan.Origin }

// Began returns when the stop began.
func (s *Stop) Began() time.Time { return s.began }

// Bounded reports whether the stop has a deadline, and so is sure to end.
func (s *Stop) Bounded() bool { return len(s.limits) > 0 }

// Over reports whether nothing more will be done.
func (s *Stop) Over() bool { return s.stage == Finished || s.stage == Abandoned }

// Sent returns the signals that were sent in order to stop the program. A death by one of them is clean.
func (s *Stop) Sent() []syscall.Signal { return s.sent }

// HookDone says that the pre-stop command has ended, however that went.
func (s *Stop) HookDone() {
	if s.stage == PreStop {
		s.enter(Signalling)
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

// ReplaceSteps takes the signal of a new plan, as the command has turned out to be a known server.
func (s *Stop) ReplaceSteps(plan Plan) {
	if len(s.plan.Steps) == 1 {
		s.plan.Steps, s.plan.Repeatable = plan.Steps, plan.Repeatable
	}
}

// Advance does what has become due. nothingLeft says that the run is known to have no process to wait for.
func (s *Stop) Advance(nothingLeft bool) {
	if first := s.firstLimit(); s.stage < Killing && s.reached(first.at()) {
		s.beginKilling(fmt.Sprintf("still running after %s (%s)", text.Duration(first.timeout), first.flag))
	}
	if s.stage == PreStop && s.reached(s.hookDeadline()) {
		s.enter(Signalling)
		s.killHook()
	}
	switch {
	case s.stage <= PreStop || s.Over():
	case s.draining() && nothingLeft:
		s.stage = Finished
	case s.stage == Killing:
		s.advanceKilling()
	case s.reached(s.nextStepAt()):
		s.beginStep()
	case s.reached(s.unseenSignalAt()):
		s.stopMain(model.Snapshot{NoProc: true})
	case s.reached(s.askAgainAt()):
		s.askAgain()
	}
}

// hookDeadline leaves the stop signal its turn before the KILL, however long the pre-stop command may take.
func (s *Stop) hookDeadline() time.Time {
	if left := s.plan.Timeout - s.stageAt.Sub(s.began); s.plan.Timeout > 0 && s.plan.PreStopTimeout >= left {
		return s.stageAt.Add(left / 2)
	}
	return s.stageAt.Add(s.plan.PreStopTimeout)
}

func (s *Stop) killHook() {
	s.world.KillHook()
	s.world.Log(model.Warn, "the pre-stop command did not finish in time and was killed; the stop goes on (see --pre-stop-timeout)")
}

// signal returns the signal of the present step.
func (s *Stop) signal() syscall.Signal { return s.plan.Steps[s.step-1].Signal }

// nextStepAt is the zero time after the last step. However short the wait between two steps, none is skipped.
func (s *Stop) nextStepAt() time.Time {
	switch {
	case s.step == 0:
		return s.began
	case s.step == len(s.plan.Steps), !s.stepSent && !s.draining():
		return time.Time{}
	}
	return s.stepAt.Add(s.plan.Steps[s.step-1].Wait)
}

func (s *Stop) beginStep() {
	s.step, s.stepAt, s.stepSent, s.surveyOutdated = s.step+1, s.world.Now(), false, true
	if s.signal() == syscall.SIGKILL {
		s.beginKilling("as --stop-signal says")
	} else if s.step > 1 {
		s.world.Log(model.Info, "%s is still running; going on to SIG%s", s.plan.Program, signals.Name(s.signal()))
	}
}

// Deadlines adds the times at which Advance may have something to do.
func (s *Stop) Deadlines(next *model.NextDeadline) {
	if s.stage < Killing {
		next.Add(s.firstLimit().at())
	}
	switch s.stage {
	case AwaitingSetup:
		next.Add(s.Halfway())
	case PreStop:
		next.Add(s.hookDeadline())
	case Signalling:
		next.Add(s.nextStepAt(), s.unseenSignalAt(), s.askAgainAt())
	case Killing:
		next.Add(s.abandonAt())
	}
}

func (s *Stop) reached(t time.Time) bool { return model.Reached(s.world.Now(), t) }

func (s *Stop) since(t time.Time) time.Duration { return s.world.Now().Sub(t) }
