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
	AwaitingSetup Stage = iota // the entry point may be creating a new database (a set-up), so nothing has been done yet
	PreStop                    // the user's --pre-stop command runs, and no signal has been sent
	Signalling                 // the stop signals are going out
	Killing                    // a deadline has passed, and all that is left gets SIGKILL
	Abandoned                  // some process has survived SIGKILL, and candor has stopped waiting for it
	Finished                   // no process is left
)

// Stop is the state of stopping all processes of one program. The command is the process that candor started, and the server is
// the database's own process. A step is one signal and the wait after it: --stop-signal TERM,30s,INT has two.
type Stop struct {
	plan       Plan
	processes  *Processes
	host       Host
	began      time.Time
	stage      Stage
	stageBegan time.Time
	timeouts   []killTimeout

	step        int // the position of the current step in plan.Steps, from 1; 0 before the first
	stepBegan   time.Time
	stepSent    bool // the current step's signal has gone to some process
	sentSignals []syscall.Signal
	recipients  map[model.PID]*recipient
	// signalledAt is when the first signal was sent, or when the latest wrapper (a script or tool above the server) was sent SIGTERM.
	// A process that started later may be working for the stop, as a trap's command does.
	signalledAt       time.Time
	serverSignalledAt time.Time // when candor last signalled a server
	lastGroupSignal   groupSignal
	snapshotOutdated  bool // a step began, or the server or command ended, and no new scan of /proc has been requested since
	warnedOfWrapper   bool // the log has said that a wrapper seems not to pass the signal on
	serverRefused     bool // the server has reported that it will not stop

	turn      wrapperTurn   // the wait while a wrapper that was signalled first may stop the server itself
	leftovers leftoverState // the stopping of the processes that outlive the server or the command
	kill      killState
}

// Begin starts a stop. The first signal follows in Advance.
func Begin(plan Plan, processes *Processes, host Host) *Stop {
	s := &Stop{plan: plan, processes: processes, host: host, began: host.Now(), recipients: map[model.PID]*recipient{}}
	if plan.Initiator == ByItself {
		s.KillAfter(s.began, cmp.Or(plan.Timeout, FallbackTimeout))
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

func (s *Stop) enter(stage Stage) { s.stage, s.stageBegan = stage, s.host.Now() }

// EndSetupWait moves a stop on from the stage AwaitingSetup, however the set-up went.
func (s *Stop) EndSetupWait() {
	switch {
	case s.stage != AwaitingSetup:
	case s.plan.PreStop != nil && !s.stoppingLeftovers():
		s.enter(PreStop)
		s.host.RunPreStop()
	default:
		s.enter(Signalling)
	}
}

// AwaitSetupAgain returns a stop to the stage AwaitingSetup, because the entry point has survived the stop signal
// and has begun to create a database. The stop forgets its progress, but keeps its deadlines.
func (s *Stop) AwaitSetupAgain() {
	if s.stage == PreStop {
		s.host.KillPreStop()
	}
	if s.stage < Killing {
		s.unfreezeSu()
		*s = Stop{
			plan: s.plan, processes: s.processes, host: s.host,
			began: s.began, stageBegan: s.began, timeouts: s.timeouts, recipients: map[model.PID]*recipient{},
		}
	}
}

func (s *Stop) Stage() Stage { return s.stage }

func (s *Stop) Initiator() Initiator { return s.plan.Initiator }

func (s *Stop) Began() time.Time { return s.began }

// Over reports whether the stop has nothing more to do.
func (s *Stop) Over() bool { return s.stage == Finished || s.stage == Abandoned }

// SentSignals returns the signals that were sent in order to stop the program. Dying of one of them does not count as a failure.
func (s *Stop) SentSignals() []syscall.Signal { return s.sentSignals }

// PreStopEnded tells the stop that the pre-stop command has ended, with whatever exit status.
func (s *Stop) PreStopEnded() {
	if s.stage == PreStop {
		s.enter(Signalling)
	}
}

// AddSignal takes a stop signal, such as the kubelet's SIGTERM, that arrives while a stop such as that of `candor hold` is under way.
// If no signal has been sent yet, sig replaces the planned ones. Otherwise it becomes a further step.
func (s *Stop) AddSignal(sig syscall.Signal) {
	if len(s.sentSignals) == 0 {
		s.plan.Steps = []model.StopStep{{Signal: sig}}
	} else if sig != s.stepSignal() {
		s.plan.Steps = append(s.plan.Steps, model.StopStep{Signal: sig})
	}
}

// ReplaceSteps switches to plan's stop signal when candor recognises the database only during the stop, as SIGINT for Postgres.
// A series of several steps is kept.
func (s *Stop) ReplaceSteps(plan Plan) {
	if len(s.plan.Steps) == 1 {
		s.plan.Steps, s.plan.Repeatable = plan.Steps, plan.Repeatable
	}
}

// Advance does what has become due. nothingLeft means that the program is known to have no process to wait for.
func (s *Stop) Advance(nothingLeft bool) {
	if first := s.firstTimeout(); s.stage < Killing && s.reached(first.deadline()) {
		s.beginKilling(fmt.Sprintf("still running after %s (%s)", text.Duration(first.length), first.flag))
	}
	if s.stage == PreStop && s.reached(s.preStopDeadline()) {
		s.enter(Signalling)
		s.killPreStop()
	}
	switch {
	case s.stage <= PreStop || s.Over():
	case s.stoppingLeftovers() && nothingLeft:
		s.stage = Finished
	case s.stage == Killing:
		s.advanceKilling()
	case s.reached(s.nextStepAt()):
		s.beginStep()
	case s.reached(s.snapshotDeadline()):
		s.stopTracked(model.Snapshot{NoProc: true})
	case s.reached(s.retryAt()):
		s.retrySignal()
	}
}

// AddDeadlines adds the times at which Advance may have something to do.
func (s *Stop) AddDeadlines(next *model.NextDeadline) {
	if s.stage < Killing {
		next.Add(s.firstTimeout().deadline())
	}
	switch s.stage {
	case AwaitingSetup:
		next.Add(s.HalfwayToKill())
	case PreStop:
		next.Add(s.preStopDeadline())
	case Signalling:
		next.Add(s.nextStepAt(), s.snapshotDeadline(), s.retryAt())
	case Killing:
		next.Add(s.abandonAt())
	}
}

// preStopDeadline returns when the pre-stop command is killed. If --pre-stop-timeout would use up all that is left
// of --stop-timeout, the pre-stop command gets only half of what is left, so that the stop signal has time to work before SIGKILL.
func (s *Stop) preStopDeadline() time.Time {
	if left := s.plan.Timeout - s.stageBegan.Sub(s.began); s.plan.Timeout > 0 && s.plan.PreStopTimeout >= left {
		return s.stageBegan.Add(left / 2)
	}
	return s.stageBegan.Add(s.plan.PreStopTimeout)
}

func (s *Stop) killPreStop() {
	s.host.KillPreStop()
	s.host.Log(model.Warn, "the pre-stop command did not finish in time and was killed; the stop goes on (see --pre-stop-timeout)")
}

func (s *Stop) stepSignal() syscall.Signal { return s.plan.Steps[s.step-1].Signal }

// nextStepAt returns when the next step begins. It is the zero time after the last step, and also
// until the current step's signal has been sent, so that a short wait between two steps skips neither.
func (s *Stop) nextStepAt() time.Time {
	switch {
	case s.step == 0:
		return s.began
	case s.step == len(s.plan.Steps), !s.stepSent && !s.stoppingLeftovers():
		return time.Time{}
	}
	return s.stepBegan.Add(s.plan.Steps[s.step-1].Wait)
}

func (s *Stop) beginStep() {
	s.step++
	s.stepBegan, s.stepSent, s.snapshotOutdated = s.host.Now(), false, true
	if s.stepSignal() == syscall.SIGKILL {
		s.beginKilling("as --stop-signal says")
	} else if s.step > 1 {
		s.host.Log(model.Info, "%s is still running; going on to SIG%s", s.plan.Program, signals.Name(s.stepSignal()))
	}
}

func (s *Stop) reached(t time.Time) bool { return model.Reached(s.host.Now(), t) }

func (s *Stop) since(t time.Time) time.Duration { return s.host.Now().Sub(t) }
