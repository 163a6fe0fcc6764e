package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// turnTimeout ends the turn of a wrapper that runs no command.
const turnTimeout = 5 * time.Second

// turn lets a wrapper that handles TERM go first, since it may drain the server or hand over its role.
type turn struct {
	wrapper model.PID // the last that has had the signal, or 0
	isShell bool
	busyAt  time.Time // when it last ran a command that it began after that
	endedAt time.Time // when it was first seen to be gone
	over    bool
	// repeat is a further stop request, which waits for a survey to show that the wrapper is still there.
	repeat syscall.Signal
	// mayHavePassedOn is cleared only by proof that the wrapper's signal has not reached the server.
	mayHavePassedOn bool
	passedOver      bool // candor had to signal the server itself
	// sentUnseen is the wrapper's signal, if that went out while /proc could not show whether it has a handler.
	sentUnseen syscall.Signal
	// frozen are the su processes below the wrapper; see freezeSu.
	frozen []model.PID
}

// wrapperHasTurn reports whether the server's signal has to wait for a wrapper.
func (s *Stop) wrapperHasTurn(seen model.Snapshot) bool {
	t, main := &s.turn, s.processes.Server(s.processes.Main())
	if s.suHoldsTerm(seen.Processes) || t.provesIgnored(seen.Processes) || t.wrapper == main.PID { // A script may have gone on to exec the server.
		t.mayHavePassedOn = false
	}
	startedSince := len(s.sent) > 0 && (!s.recipient(main.PID).old || t.wrapper == main.PID)
	t.over = t.over || s.step > 1 || s.plan.SignalGroup || startedSince || s.reached(s.Halfway())
	if t.over {
		return false
	}
	if t.mayHavePassedOn && s.turnGoesOn(seen, main.ShuttingDown) {
		return true
	}
	// A script whose trap cannot run must not cost a manager below it its turn. As with the server, that takes a TERM that is safe.
	if t.wrapper == 0 || t.isShell && !main.ShuttingDown && (s.plan.Repeatable || !t.mayHavePassedOn) {
		if i := slices.IndexFunc(s.processes.Wrappers, s.awaitsTurn); i >= 0 {
			if s.freezeSu(s.processes.Wrappers[i:]) || seen.NoProc {
				s.beginTurn(s.processes.Wrappers[i], seen.Processes)
			}
			return true
		}
	}
	t.over = true
	return false
}

// provesIgnored reports whether a wrapper that was signalled unseen turns out to ignore that signal, so that nobody would ever stop the server.
func (t *turn) provesIgnored(tree []model.Process) bool {
	wrapper, lives := find(tree, t.wrapper)
	return lives && t.sentUnseen != 0 && wrapper.Ignored.Has(t.sentUnseen)
}

func (s *Stop) awaitsTurn(wrapper model.Process) bool {
	return server.HandlesStop(wrapper) && s.recipient(wrapper.PID).step == 0
}

func (s *Stop) beginTurn(wrapper model.Process, tree []model.Process) {
	s.turn = turn{wrapper: wrapper.PID, isShell: wrapper.Launcher, busyAt: s.world.Now(), mayHavePassedOn: true, frozen: s.turn.frozen}
	s.signalledAt = time.Time{} // What has begun since an earlier signal is not this wrapper's work.
	s.note(tree)
	s.offer(wrapper, syscall.SIGTERM)
	s.world.Log(model.Info, "%s (pid %d) handles TERM itself, so it goes first", wrapper.Name, wrapper.PID)
}

// turnGoesOn lets a drain take as long as it needs. Once the server says that it is shutting down, a sleep is
// no longer taken for one: `kill $p; while kill -0 $p; do sleep 1; done` waits in vain for a Postgres that needs INT.
func (s *Stop) turnGoesOn(seen model.Snapshot, shuttingDown bool) bool {
	t := &s.turn
	if !t.endedAt.IsZero() && !slices.ContainsFunc(s.processes.Wrappers, server.HandlesStop) {
		return false // Else it may have passed TERM on to a script that drains.
	}
	if t.repeat != 0 && t.endedAt.IsZero() && !seen.NoProc {
		s.send(t.wrapper, t.repeat)
		t.repeat = 0
	}
	busy := seen.TimedOut
	for _, wrapper := range s.processes.Wrappers {
		if slices.ContainsFunc(seen.Processes, func(p model.Process) bool {
			return p.Parent == wrapper.PID && s.isNewCommand(p) && (!shuttingDown || !p.OnlyWaits())
		}) {
			busy = true
			if s.awaitsTurn(wrapper) {
				s.noteSignalled(wrapper, syscall.SIGTERM) // It has had TERM from the one above, and a second would run its trap again.
			}
		}
	}
	if busy {
		t.busyAt = s.world.Now()
	}
	return busy || !shuttingDown && s.since(t.busyAt) < turnTimeout
}

func (s *Stop) isWrapper(pid model.PID) bool {
	return pid == s.turn.wrapper || slices.ContainsFunc(s.processes.Wrappers, func(p model.Process) bool { return p.PID == pid })
}

// isNewCommand reports whether a process was begun after the signal, and can be expected to end.
func (s *Stop) isNewCommand(p model.Process) bool {
	return alive(p) && !s.recipient(p.PID).old && !p.WaitsForEver() && s.processes.Server(p.PID) == nil
}

// freezeSu is for `su -c db & trap "kill $!; wait" TERM`, as su and runuser KILL their child 2 s after a TERM. Frozen until the
// server has ended, they cannot, and /proc shows the TERM that waits for them. It reports whether all below the first wrapper have halted.
func (s *Stop) freezeSu(wrappers []model.Process) (halted bool) {
	halted = true
	for i, p := range wrappers[1:] {
		// Job control would notice the freeze: sudo stops itself too, and a shell with `set -m` stops waiting.
		unnoticed := p.Group == s.processes.Group && (wrappers[i].Launcher || i == 0)
		isSu, known := p.Name == "su" || p.Name == "runuser", slices.Contains(s.turn.frozen, p.PID)
		if !isSu || !unnoticed || p.SignalsHidden || known && p.Stopped {
			continue
		}
		s.world.Send(p.PID, syscall.SIGSTOP)
		halted = false
		if !known {
			s.turn.frozen = append(s.turn.frozen, p.PID)
		}
	}
	return halted
}

func (s *Stop) suHoldsTerm(tree []model.Process) bool {
	return slices.ContainsFunc(tree, func(p model.Process) bool {
		return p.Pending.Has(syscall.SIGTERM) && slices.Contains(s.turn.frozen, p.PID)
	})
}

func (s *Stop) thaw() {
	for _, pid := range s.turn.frozen {
		s.world.Send(pid, syscall.SIGCONT)
	}
	s.turn.frozen = nil
}
