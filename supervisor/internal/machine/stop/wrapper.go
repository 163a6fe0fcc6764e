package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// turnIdleTimeout is how long candor waits for a signalled wrapper (see wrapperTurn) that seems idle, before it signals the server itself.
const turnIdleTimeout = 5 * time.Second

// wrapperTurn is a wrapper's chance to stop the database's server itself. A wrapper is a script or tool above the server. If it handles
// SIGTERM, it is signalled before the server, because it may let clients finish, or hand the primary's role to a replica as Patroni does.
type wrapperTurn struct {
	wrapperPID     model.PID // the wrapper that was signalled last, or 0
	isShell        bool
	busyAt         time.Time // when the wrapper was last seen to run a command that it began after its signal
	wrapperEndedAt time.Time // when a snapshot first showed the wrapper to be gone
	over           bool      // the server's signal waits no longer, for this wrapper or any other
	// pendingRepeat is a further stop signal that candor has received. It goes to the wrapper once a scan of /proc shows that to be alive.
	pendingRepeat syscall.Signal
	// mayHaveForwarded stays true until there is proof that the wrapper has not passed its signal on to the server.
	mayHaveForwarded bool
	bypassed         bool           // candor had to signal the server itself
	sentBlindly      syscall.Signal // the signal that the wrapper got before any snapshot (scan of /proc) had shown its handlers, or 0
	frozenSu         []model.PID    // the su processes below the wrapper that freezeSu has stopped
}

// advanceTurn begins, continues or ends a wrapper's turn, and reports whether the server's signal has to wait.
func (s *Stop) advanceTurn(snapshot model.Snapshot) (wait bool) {
	t, tracked := &s.turn, s.processes.Server(s.processes.Tracked())
	becameServer := t.wrapperPID == tracked.PID // The script has gone on to exec the server.
	if becameServer || s.termIsPendingInSu(snapshot.Processes) || t.wrapperIgnoredSignal(snapshot.Processes) {
		t.mayHaveForwarded = false
	}
	serverIsNew := len(s.sentSignals) > 0 && (!s.recipient(tracked.PID).predatesSignal || becameServer)
	t.over = t.over || s.step > 1 || s.plan.SignalGroup || serverIsNew || s.reached(s.HalfwayToKill())
	if t.over {
		return false
	}
	if t.mayHaveForwarded && s.turnContinues(snapshot, tracked.ShuttingDown) {
		return true
	}
	// A shell runs no trap while it waits for a foreground child such as Patroni, so the next wrapper down gets a turn too,
	// provided that the server cannot get SIGTERM twice that way, or is known to take no harm from that (plan.Repeatable).
	nextMayFollow := t.isShell && !tracked.ShuttingDown && (s.plan.Repeatable || !t.mayHaveForwarded)
	if t.wrapperPID == 0 || nextMayFollow {
		if i := slices.IndexFunc(s.processes.Wrappers, s.awaitsTurn); i >= 0 {
			if s.freezeSu(s.processes.Wrappers[i:]) || snapshot.NoProc {
				s.beginTurn(s.processes.Wrappers[i], snapshot.Processes)
			}
			return true
		}
	}
	t.over = true
	return false
}

// wrapperIgnoredSignal reports whether the wrapper turns out to ignore sentBlindly, and so cannot have forwarded it.
func (t *wrapperTurn) wrapperIgnoredSignal(tree []model.Process) bool {
	wrapper, alive := findAlive(tree, t.wrapperPID)
	return alive && wrapper.Ignored.Has(t.sentBlindly)
}

func (s *Stop) awaitsTurn(wrapper model.Process) bool {
	return server.HandlesStop(wrapper) && s.recipient(wrapper.PID).step == 0
}

func (s *Stop) beginTurn(wrapper model.Process, tree []model.Process) {
	s.turn = wrapperTurn{
		wrapperPID: wrapper.PID, isShell: wrapper.ShellOrExecTool, busyAt: s.host.Now(), mayHaveForwarded: true, frozenSu: s.turn.frozenSu,
	}
	s.signalledAt = time.Time{} // Commands that began after an earlier wrapper's signal are not this wrapper's work.
	s.updateRecipients(tree)
	s.sendOnce(wrapper, syscall.SIGTERM)
	s.host.Log(model.Info, "%s (pid %d) handles TERM itself, so it goes first", wrapper.Name, wrapper.PID)
}

// turnContinues reports whether the wrapper may still be at work. Its trap may take as long as it needs, and may sleep.
// But a sleep does not count once the server is shutting down, because
// `kill $p; while kill -0 $p; do sleep 1; done` waits in vain for a Postgres that needs SIGINT.
func (s *Stop) turnContinues(snapshot model.Snapshot, serverShuttingDown bool) bool {
	t := &s.turn
	// A wrapper that has ended may have passed SIGTERM on to a script below it, which then has the turn.
	if !t.wrapperEndedAt.IsZero() && !slices.ContainsFunc(s.processes.Wrappers, server.HandlesStop) {
		return false
	}
	if t.pendingRepeat != 0 && t.wrapperEndedAt.IsZero() && !snapshot.NoProc {
		s.send(t.wrapperPID, t.pendingRepeat)
		t.pendingRepeat = 0
	}
	busy := snapshot.TimedOut
	for _, wrapper := range s.processes.Wrappers {
		isWrappersWork := func(p model.Process) bool {
			return p.Parent == wrapper.PID && s.isNewCommand(p) && (!serverShuttingDown || !p.OnlyWaits())
		}
		if !slices.ContainsFunc(snapshot.Processes, isWrappersWork) {
			continue
		}
		busy = true
		if s.awaitsTurn(wrapper) {
			s.recordSignalled(wrapper, syscall.SIGTERM) // The wrapper above must have sent it SIGTERM. A second would rerun its trap.
		}
	}
	if busy {
		t.busyAt = s.host.Now()
	}
	return busy || !serverShuttingDown && s.since(t.busyAt) < turnIdleTimeout
}

func (s *Stop) isWrapper(pid model.PID) bool {
	return pid == s.turn.wrapperPID || slices.ContainsFunc(s.processes.Wrappers, func(p model.Process) bool { return p.PID == pid })
}

// isNewCommand reports whether a process other than a server started after the stop signal, and can be expected to end.
func (s *Stop) isNewCommand(p model.Process) bool {
	return !p.Zombie && !s.recipient(p.PID).predatesSignal && !p.WaitsForEver() && !s.processes.IsServer(p.PID)
}

// freezeSu sends SIGSTOP to each su or runuser below the first of the wrappers, and reports whether all have stopped.
// In `su -c db & trap "kill $!; wait" TERM`, su would kill the server 2 s after the trap's SIGTERM.
// A stopped su cannot, and /proc shows the SIGTERM as pending, so candor knows to signal the server.
func (s *Stop) freezeSu(wrappers []model.Process) (allStopped bool) {
	allStopped = true
	for i, p := range wrappers[1:] {
		// Freeze su only if its parent will not notice: sudo would stop itself too, and a shell with `set -m` would stop waiting for su.
		unnoticed := p.Group == s.processes.Group && (wrappers[i].ShellOrExecTool || i == 0)
		isSu, known := p.Name == "su" || p.Name == "runuser", slices.Contains(s.turn.frozenSu, p.PID)
		if !isSu || !unnoticed || p.SignalsHidden || known && p.Stopped {
			continue
		}
		s.host.Send(p.PID, syscall.SIGSTOP)
		allStopped = false
		if !known {
			s.turn.frozenSu = append(s.turn.frozenSu, p.PID)
		}
	}
	return allStopped
}

func (s *Stop) termIsPendingInSu(tree []model.Process) bool {
	return slices.ContainsFunc(tree, func(p model.Process) bool {
		return p.Pending.Has(syscall.SIGTERM) && slices.Contains(s.turn.frozenSu, p.PID)
	})
}

func (s *Stop) unfreezeSu() {
	for _, pid := range s.turn.frozenSu {
		s.host.Send(pid, syscall.SIGCONT)
	}
	s.turn.frozenSu = nil
}
