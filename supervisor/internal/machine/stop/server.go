package stop

import (
	"cmp"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
)

// surveyWait is how long a command that is surely the recipient waits for a survey. That shows whether it is a shell,
// which may absorb the signal or pass it on, and so decides who gets one later. The wait has to outlast several of
// the 100 ms periods for which a CPU limit halts a container, and is only there in case /proc hangs.
const surveyWait = time.Second

// unseenSignalAt is the zero time where a survey has to show who gets the signal, however long that takes.
func (s *Stop) unseenSignalAt() time.Time {
	p := s.processes
	if s.draining() || s.stepSent || s.plan.SeeksServer && p.Server(p.Command) == nil {
		return time.Time{}
	}
	return s.stepAt.Add(surveyWait)
}

// mayOweMain reports whether the main process has yet to get the present step, or may need it again.
func (s *Stop) mayOweMain() bool {
	main := s.recipient(s.processes.Main())
	mayRepeat := main.launcher || main.ignored || main.image == 0 || s.plan.SeeksServer && len(s.processes.Servers) == 0
	unsignalled := slices.ContainsFunc(s.processes.Servers, func(server Server) bool { return s.recipient(server.PID).step < s.step })
	return main.step < s.step || unsignalled || mayRepeat && !s.plan.NeverRepeat || len(s.turn.frozen) > 0
}

// stopMain gets the present step to the servers, or to the command where there is none.
func (s *Stop) stopMain(seen model.Snapshot) {
	p, tree, owed := s.processes, seen.Processes, !s.stepSent
	if _, lives := find(tree, p.Main()); !lives && !seen.NoProc {
		s.thaw()
	}
	if p.Main() == 0 || slices.ContainsFunc(p.Servers, s.isStarting) {
		return
	}
	if s.plan.SignalGroup && p.Command != 0 && s.group.step < s.step {
		s.signalGroup()
		s.note(tree)
		s.surveyOutdated = s.surveyOutdated || seen.NoProc // A survey that is under way may be from before the signal.
	}
	switch {
	case len(p.Servers) == 0:
		s.signalCommand(tree)
	case !s.wrapperHasTurn(seen):
		s.signalServers(tree)
	}
	if owed {
		for _, member := range tree {
			if member.PID != p.Main() || s.group.step == s.step {
				s.wake(member)
			}
		}
	}
}

// isStarting reports whether a server's first signal has to wait, because it could hang it.
func (s *Stop) isStarting(server Server) bool {
	return s.world.Now().Before(server.StartsUntil) && s.recipient(server.PID).step == 0 && !s.reached(s.Halfway())
}

// describe returns what a survey shows of a process, or else what is known without one.
func (s *Stop) describe(tree []model.Process, pid, group model.PID) model.Process {
	p, seen := find(tree, pid)
	if !seen {
		p = model.Process{PID: pid, Group: group, Stopped: s.processes.Frozen && pid == s.processes.Main()}
		s.note([]model.Process{p})
	}
	return p
}

func (s *Stop) signalCommand(tree []model.Process) {
	command, sig := s.describe(tree, s.processes.Command, s.processes.Group), s.signal()
	// A preset's signal is meant for its server, and bash sits on an INT for as long as it runs other commands.
	if s.step == 1 && (s.processes.HadServer || s.plan.SeeksServer && s.plan.Repeatable && command.Launcher) {
		sig = syscall.SIGTERM
	}
	if !s.signalMain(command, sig) {
		if command.Launcher {
			s.warnOfWrapper(command, "use exec in the script, --preset, --server, --signal-group or --pid-file")
		}
		return
	}
	if unseen := command.Name == ""; command.Caught.Has(sig) || command.SignalsHidden || unseen {
		s.turn = turn{wrapper: command.PID, isShell: command.Launcher, busyAt: s.world.Now(), mayHavePassedOn: true}
		if unseen {
			s.turn.sentUnseen = sig
		}
		for _, p := range tree {
			s.recipient(p.PID).likelyServer = command.Launcher && p.Root == command.PID && p.Caught.Has(sig) && !p.Launcher
		}
	}
}

func (s *Stop) signalServers(tree []model.Process) {
	for _, server := range s.processes.Servers {
		p := s.describe(tree, server.PID, server.Group)
		switch {
		case s.isStarting(server):
		case s.mayHaveHadIt(server):
			if wrapper, lives := find(tree, s.turn.wrapper); lives && !server.ShuttingDown {
				s.warnOfWrapper(wrapper, "have its handler do so. candor sends no second signal, which could abort the server's last save")
			}
		case s.signalMain(p, s.safeSignal()):
			s.turn.passedOver, s.askedAt = true, s.world.Now()
		}
	}
}

// Refused says that the server has declined its signal.
func (s *Stop) Refused() { s.refused = true }

// askAgainAt is when a Redis that could not save gets another chance, as its disk may have recovered. Its log
// may be out of sight, so a stop that would end in candor's own KILL does not wait for its word.
func (s *Stop) askAgainAt() time.Time {
	const pause = 5 * time.Second
	if !s.plan.MayBeRefused || len(s.processes.Servers) == 0 || len(s.sent) == 0 || !s.refused && (s.plan.Origin == Request || s.askedAt.IsZero()) {
		return time.Time{}
	}
	return cmp.Or(s.askedAt, s.signalledAt).Add(pause)
}

func (s *Stop) askAgain() {
	s.askedAt = s.world.Now()
	for _, server := range s.processes.Servers {
		s.send(server.PID, s.signal())
	}
}

// signalMain offers a signal to a process that stands for the program.
func (s *Stop) signalMain(p model.Process, sig syscall.Signal) (sent bool) {
	first := s.recipient(p.PID).step < s.step
	sent = s.offer(p, sig)
	// A preset has the right signal, which its server ignores only until it has started.
	if first && p.Ignored.Has(sig) && !p.Launcher && !s.plan.Repeatable && s.step == len(s.plan.Steps) {
		s.world.Log(model.Warn, "%s ignores SIG%s; if it does not stop, name its signal with --stop-signal", s.plan.Program, signals.Name(sig))
	}
	return sent
}

// mayHaveHadIt reports whether a server is left alone, because a wrapper may have passed its TERM on. Nothing shows whether
// it has. `db & trap "kill $!" TERM; wait` ends at once having done so, and `trap exit TERM` ends without, so that wait is bounded.
func (s *Stop) mayHaveHadIt(server Server) bool {
	t, r := s.turn, s.recipient(server.PID)
	needless := server.ShuttingDown && s.signal() == syscall.SIGTERM
	waitedOut := s.reached(s.Halfway()) || !t.endedAt.IsZero() && min(s.since(t.endedAt), s.since(t.busyAt)) >= s.plan.LeftoverTimeout
	return t.mayHavePassedOn && r.old && r.step == 0 && s.step == 1 && (needless || !s.plan.Repeatable && !waitedOut)
}

// safeSignal is the present step's signal for a process that a wrapper may have signalled already.
// A second INT is how a user says "abort", as it does to Redis's last save.
func (s *Stop) safeSignal() syscall.Signal {
	if s.turn.mayHavePassedOn && s.step == 1 && s.signal() == syscall.SIGINT && !s.plan.Repeatable {
		return syscall.SIGTERM
	}
	return s.signal()
}

func (s *Stop) warnOfWrapper(wrapper model.Process, advice string) {
	if !s.warned && s.since(s.stepAt) >= 2*turnTimeout {
		s.warned = true
		s.world.Log(model.Warn, "%s has not ended %s after %s (pid %d) had the stop signal. If that does not pass signals on, %s",
			s.plan.Program, text.Duration(s.since(s.stepAt).Truncate(time.Second)), wrapper.Name, wrapper.PID, advice)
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
	switch {
	case s.draining():
		s.noteSent(sig)
		for _, pid := range slices.Sorted(maps.Keys(s.recipients)) {
			if r := s.recipients[pid]; r.step > 0 && (!r.waitsSince.IsZero() || s.processes.Server(pid) != nil) {
				s.world.Send(pid, sig)
			}
		}
	case !s.stepSent && s.unseenSignalAt().IsZero(): // The first request has yet to find its recipient.
	case len(s.processes.Servers) > 0 && s.turn.wrapper != 0 && !s.turn.over:
		s.turn.repeat = sig
	default:
		if !s.stepSent {
			s.stopMain(model.Snapshot{NoProc: true}) // This keeps the two requests in order.
		}
		s.noteSent(sig)
		s.processes.Signal(s.world, sig, s.plan.SignalGroup)
	}
}
