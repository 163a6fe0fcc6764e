package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/clock"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/signals"
)

const (
	// lookFirst is the longest that a signal waits for a look at its recipient. The look
	// matters because a shell may absorb the signal, which then has to be sent again.
	lookFirst = 50 * time.Millisecond
	// searchFirst is the same where the look has to show the server and its wrappers.
	searchFirst = time.Second
	// shellPatience is how long a shell may sit on a stop unremarked.
	shellPatience = 10 * time.Second
)

func (s *Stop) main() *recipient { return s.recipient(s.processes.Main()) }

// serverIsStarting reports whether the first signal has to wait, because it could hang the server. Surveys go on meanwhile.
func (s *Stop) serverIsStarting() bool {
	p := s.processes
	return p.Server != 0 && s.world.Now().Before(p.ServerStartsUntil) && s.step <= 1 && s.recipient(p.Server).steps == 0 && !s.reached(s.lastTurnAt())
}

// pursueMain gets the present step to the main process, with a look at it or without.
func (s *Stop) pursueMain() {
	if main := s.main(); main.steps < s.step && main.owedSince.Before(s.stepAt) || s.serverIsStarting() {
		main.owedSince = s.world.Now()
	}
	if s.reached(s.unseenSignalAt()) {
		s.signalUnseen()
	}
	if s.reached(s.shellWarningAt()) {
		s.shellWarned = true
		s.world.Log(model.Warn, "the shell that runs %s has not ended %s after the stop signal. If it does not pass signals on, "+
			"use exec in the script, --preset, --server, --signal-group or --pid-file", s.plan.Program, human.Duration(shellPatience))
	}
}

func (s *Stop) unseenSignalAt() time.Time {
	switch main := s.main(); {
	case main.steps == s.step, s.serverIsStarting():
		return time.Time{}
	case s.turn.state == turnRunning && s.step == 1:
		return s.lastTurnAt()
	case s.plan.SeeksServer && s.processes.Server != s.processes.Command && s.step == 1:
		next := clock.Next{Now: s.began}
		next.Add(main.owedSince.Add(searchFirst), s.lastTurnAt())
		return next.Earliest
	default:
		return main.owedSince.Add(lookFirst)
	}
}

func (s *Stop) shellWarningAt() time.Time {
	if s.main().launcher && s.main().steps > 0 && !s.shellWarned {
		return s.stepAt.Add(shellPatience)
	}
	return time.Time{}
}

// mainSurveyInterval asks for a look before a signal, and for more while an exec could still call for another.
func (s *Stop) mainSurveyInterval() (time.Duration, bool) {
	main := s.main()
	if s.serverIsStarting() && s.looked {
		return s.intervalSince(s.stepAt), true
	}
	if main.steps < s.step && s.turn.state != turnRunning {
		return 0, true
	}
	mayNeedMore := main.steps < s.step || main.launcher || main.ignored || main.signalledUnseen() || s.plan.SeeksServer && s.processes.Server == 0
	return s.intervalSince(s.stepAt), mayNeedMore && !s.plan.NeverRepeat || len(s.restrained) > 0
}

func (s *Stop) lookAtMain(tree []process.Info) {
	main, seen := find(tree, s.processes.Main())
	if !seen {
		s.release()
	}
	if !seen && s.turn.state != turnRunning {
		s.signalUnseen()
	} else if seen && !s.serverIsStarting() && !s.commandIsEnding(tree) && !s.wrapperGoesFirst(main, tree) {
		s.signalMain(main, tree)
		s.pressScript(main)
	}
}

// commandIsEnding reports whether a command that has had a signal is dead, but not reaped yet.
// Only its status tells whether it has passed that signal on.
func (s *Stop) commandIsEnding(tree []process.Info) bool {
	_, lives := find(tree, s.processes.Command)
	return s.processes.Command != 0 && !lives && s.recipient(s.processes.Command).steps > 0
}

// signalUnseen sends the present step, if it is still owed, without a look at the process.
func (s *Stop) signalUnseen() {
	if p := s.processes; p.Main() != 0 && s.main().steps < s.step {
		s.signalMain(process.Info{PID: p.Main(), Group: p.mainGroup(), Stopped: p.Frozen}, nil)
	}
}

// signalMain offers the present step to the main process, given what is known of it and its tree.
func (s *Stop) signalMain(main process.Info, tree []process.Info) {
	owed := s.main().steps < s.step
	if s.plan.SignalGroup && s.processes.Command != 0 && s.group.step < s.step {
		s.signalGroup()
		if main.Group == s.processes.Group {
			s.noteSignalled(main, s.signal())
		}
		s.noteGroupMembers(tree)
		s.lookOutdated = s.lookOutdated || tree == nil // A survey that is under way may be from before the signal.
	}
	if s.group.membersUnknown && s.group.step == s.step && main.Group == s.processes.Group && s.main().steps < s.step {
		return // Only a survey can tell whether a server that was found since has had the group's signal.
	}
	sig := s.safeSignal()
	if s.processes.Server == 0 && s.processes.HadServer && s.step == 1 {
		sig = syscall.SIGTERM // The stop signal is for a server, and this is its wrapper.
	}
	if s.turn.state == turnRunning {
		s.turn.state, s.turn.sat = turnOver, true
	}
	if s.offer(main, sig) {
		s.noteMainSignalled(main, tree, sig)
	}
	if !owed {
		return
	}
	// A preset has the right signal, which its server ignores only until it has started.
	if main.Ignored.Has(sig) && !main.Launcher && !s.plan.Repeatable && s.step == len(s.plan.Steps) {
		s.world.Log(model.Warn, "%s ignores SIG%s; if it does not stop, name its signal with --stop-signal", s.plan.Program, signals.Name(sig))
	}
	if tree == nil {
		tree = []process.Info{main}
	}
	for _, p := range tree {
		s.wake(p)
	}
}

// pressScript sends TERM to a script that sits on a preset's INT with no server below it.
// bash does so for as long as it runs other commands, as when it waits for a peer before it starts the server.
func (s *Stop) pressScript(main process.Info) {
	r, signalIsPresets := s.main(), s.plan.Repeatable
	sits := main.Launcher && s.processes.Server == 0 && s.reached(s.stepAt.Add(wrapperPatience))
	if sits && s.plan.SeeksServer && signalIsPresets && s.signal() == syscall.SIGINT && !s.processes.HadServer && !r.termAfterInt {
		r.termAfterInt = true
		s.send(main.PID, syscall.SIGTERM)
	}
}

// wake continues a stopped process, which could not act on its signal otherwise.
func (s *Stop) wake(p process.Info) {
	if p.Stopped && !slices.Contains(s.restrained, p.PID) {
		s.world.Send(p.PID, syscall.SIGCONT)
	}
}

// MainFroze says that the main process has been stopped by SIGSTOP.
func (s *Stop) MainFroze() {
	if len(s.sent) > 0 {
		s.world.Send(s.processes.Main(), syscall.SIGCONT)
	}
}

// Repeat passes a further stop request on: to a wrapper that has its turn, the main process, or the leftovers that have had a signal.
func (s *Stop) Repeat(sig syscall.Signal) {
	s.noteSent(sig)
	if s.draining() {
		s.repeatToLeftovers(sig)
		return
	}
	if s.turn.state == turnRunning {
		s.turn.repeat = sig
		return
	}
	s.signalUnseen() // This keeps the two requests in order.
	s.processes.Signal(s.world, sig, s.plan.SignalGroup)
}
