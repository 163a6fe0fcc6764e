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

// snapshotTimeout is how long candor waits for a snapshot of the process tree before it signals the command (the process that it
// started) anyway, as /proc may hang. The snapshot shows whether the command is a shell, which may swallow or forward the signal.
// The timeout has to outlast several of the 100 ms periods for which a CPU limit throttles a container.
const snapshotTimeout = time.Second

// snapshotDeadline returns when the command is signalled without a snapshot.
// It is the zero time if only a snapshot can show which process to signal.
func (s *Stop) snapshotDeadline() time.Time {
	if s.stoppingLeftovers() || s.stepSent || s.plan.SeeksServer && !s.processes.IsServer(s.processes.CommandPID) {
		return time.Time{}
	}
	return s.stepBegan.Add(snapshotTimeout)
}

// trackedMayNeedSignal reports whether a server (a database's own process) or the tracked process (the server if known, else the command)
// has yet to get the current step's signal, or may need it again. A step is one signal of a series such as --stop-signal TERM,30s,INT.
func (s *Stop) trackedMayNeedSignal() bool {
	tracked := s.recipient(s.processes.Tracked())
	serverMayAppear := s.plan.SeeksServer && len(s.processes.Servers) == 0
	mayResend := tracked.shellLike || tracked.ignoredSignal || tracked.execID == 0 || serverMayAppear
	unsignalled := slices.ContainsFunc(s.processes.Servers, func(server Server) bool { return s.recipient(server.PID).step < s.step })
	return tracked.step < s.step || unsignalled || mayResend && !s.plan.NeverResend || len(s.turn.frozenSu) > 0
}

// stopTracked gets the current step's signal to the servers, or to the command if there is no server.
func (s *Stop) stopTracked(snapshot model.Snapshot) {
	p, tree, firstOfStep := s.processes, snapshot.Processes, !s.stepSent
	if !snapshot.NoProc && !isAlive(tree, p.Tracked()) {
		s.unfreezeSu()
	}
	if p.Tracked() == 0 || slices.ContainsFunc(p.Servers, s.isTooEarlyToSignal) {
		return
	}
	if s.plan.SignalGroup && p.CommandPID != 0 && s.lastGroupSignal.step < s.step {
		s.signalGroup()
		s.updateRecipients(tree)
		s.snapshotOutdated = s.snapshotOutdated || snapshot.NoProc // Ask for a new snapshot, as one being read may predate the group's signal.
	}
	switch {
	case len(p.Servers) == 0:
		s.signalCommand(tree)
	case !s.advanceTurn(snapshot):
		s.signalServers(tree)
	}
	if firstOfStep {
		for _, member := range tree {
			if member.PID != p.Tracked() || s.lastGroupSignal.step == s.step {
				s.continueIfStopped(member)
			}
		}
	}
}

// isTooEarlyToSignal reports whether a server's first signal has to wait, because the server is starting and could hang.
func (s *Stop) isTooEarlyToSignal(server Server) bool {
	return s.host.Now().Before(server.NoSignalBefore) && s.recipient(server.PID).step == 0 && !s.reached(s.HalfwayToKill())
}

// findOrAssume returns a process from the snapshot. If it is not there, the result is made up from pid and group, and has an empty Name.
func (s *Stop) findOrAssume(tree []model.Process, pid, group model.PID) model.Process {
	p, found := findAlive(tree, pid)
	if !found {
		p = model.Process{PID: pid, Group: group, Stopped: s.processes.Frozen && pid == s.processes.Tracked()}
		s.updateRecipients([]model.Process{p})
	}
	return p
}

func (s *Stop) signalCommand(tree []model.Process) {
	command, sig := s.findOrAssume(tree, s.processes.CommandPID, s.processes.Group), s.stepSignal()
	// A script gets SIGTERM: a database's own signal, such as Postgres's SIGINT, is for the server, and bash defers SIGINT while busy.
	isPresetsScript := s.plan.SeeksServer && s.plan.Repeatable && command.ShellOrExecTool
	if s.step == 1 && (s.processes.HadServer || isPresetsScript) {
		sig = syscall.SIGTERM
	}
	if !s.signalTracked(command, sig) {
		if command.ShellOrExecTool {
			s.warnOfWrapper(command, "use exec in the script, --preset, --server, --signal-group or --pid-file")
		}
		return
	}
	// A command that handles the signal, or may, is treated as a wrapper: a script that may pass the signal on to the database.
	if blindly := command.Name == ""; command.Caught.Has(sig) || command.SignalsHidden || blindly {
		s.turn = wrapperTurn{wrapperPID: command.PID, isShell: command.ShellOrExecTool, busyAt: s.host.Now(), mayHaveForwarded: true}
		if blindly {
			s.turn.sentBlindly = sig
		}
		for _, p := range tree {
			s.recipient(p.PID).likelyServer = command.ShellOrExecTool && p.Root == command.PID && p.Caught.Has(sig) && !p.ShellOrExecTool
		}
	}
}

func (s *Stop) signalServers(tree []model.Process) {
	for _, server := range s.processes.Servers {
		p := s.findOrAssume(tree, server.PID, server.Group)
		switch {
		case s.isTooEarlyToSignal(server):
		case s.leavesToWrapper(server):
			if wrapper, alive := findAlive(tree, s.turn.wrapperPID); alive && !server.ShuttingDown {
				s.warnOfWrapper(wrapper, "have its handler do so. candor sends no second signal, which could abort the server's last save")
			}
		case s.signalTracked(p, s.safeSignal()):
			s.turn.bypassed, s.serverSignalledAt = true, s.host.Now()
		}
	}
}

// signalTracked is sendOnce for a server or the command, with a warning if that process ignores the signal.
func (s *Stop) signalTracked(p model.Process, sig syscall.Signal) (sent bool) {
	first := s.recipient(p.PID).step < s.step
	sent = s.sendOnce(p, sig)
	// plan.Repeatable is set only for a known database's usual stop signal. Such a server ignores it only while starting, so do not warn.
	if first && p.Ignored.Has(sig) && !p.ShellOrExecTool && !s.plan.Repeatable && s.step == len(s.plan.Steps) {
		s.host.Log(model.Warn, "%s ignores SIG%s; if it does not stop, name its signal with --stop-signal", s.plan.Program, signals.Name(sig))
	}
	return sent
}

// leavesToWrapper reports whether candor sends a server no signal, because a wrapper (a script above it) may have forwarded SIGTERM to it.
// Nothing shows whether the wrapper has: `db & trap "kill $!" TERM; wait` forwards and exits at once, and `trap exit TERM` only exits.
// So, unless a second signal is known to be harmless, the server is signalled only --leftover-timeout after the wrapper has ended.
func (s *Stop) leavesToWrapper(server Server) bool {
	t, r := s.turn, s.recipient(server.PID)
	if !t.mayHaveForwarded || !r.predatesSignal || r.step != 0 || s.step != 1 {
		return false
	}
	needless := server.ShuttingDown && s.stepSignal() == syscall.SIGTERM
	wrapperLongGone := !t.wrapperEndedAt.IsZero() && min(s.since(t.wrapperEndedAt), s.since(t.busyAt)) >= s.plan.LeftoverTimeout
	return needless || !s.plan.Repeatable && !wrapperLongGone && !s.reached(s.HalfwayToKill())
}

func (s *Stop) warnOfWrapper(wrapper model.Process, advice string) {
	if !s.warnedOfWrapper && s.since(s.stepBegan) >= 2*turnIdleTimeout {
		s.warnedOfWrapper = true
		s.host.Log(model.Warn, "%s has not ended %s after %s (pid %d) had the stop signal. If that does not pass signals on, %s",
			s.plan.Program, text.Duration(s.since(s.stepBegan).Truncate(time.Second)), wrapper.Name, wrapper.PID, advice)
	}
}

// ServerRefused tells the stop that the server has declined to shut down, as Redis does when it cannot save.
func (s *Stop) ServerRefused() { s.serverRefused = true }

// retryAt returns when a Redis that refused to stop, because it could not save, is signalled again, as its disk may have recovered.
// candor can miss the refusal in Redis's log, so unless the container is ending (ByRequest), it retries even if no refusal was seen.
// It also retries for a server that may have missed the signal as it started.
func (s *Stop) retryAt() time.Time {
	const retryInterval = 5 * time.Second
	mayHaveRefused := s.serverRefused || s.plan.Initiator != ByRequest && !s.serverSignalledAt.IsZero()
	mayHaveLost := !s.serverSignalledAt.IsZero() || s.processes.IsServer(s.processes.CommandPID)
	needsRetry := s.plan.MayBeRefused && mayHaveRefused || s.plan.MayBeLost && mayHaveLost
	if !needsRetry || len(s.processes.Servers) == 0 || len(s.sentSignals) == 0 {
		return time.Time{}
	}
	return cmp.Or(s.serverSignalledAt, s.signalledAt).Add(retryInterval)
}

func (s *Stop) retrySignal() {
	s.serverSignalledAt = s.host.Now()
	for _, server := range s.processes.Servers {
		s.send(server.PID, s.stepSignal())
	}
}

// TrackedFroze is called when SIGSTOP has suspended the tracked process. Once a stop signal is out, it sends SIGCONT so that it can act.
func (s *Stop) TrackedFroze() {
	if len(s.sentSignals) > 0 {
		s.host.Send(s.processes.Tracked(), syscall.SIGCONT)
	}
}

// Repeat forwards sig when candor gets a further stop request, such as a second SIGTERM. If the tracked process has ended, sig goes to the
// processes that are left and were signalled. Otherwise it goes to a wrapper that is being given time to stop the server, if there is one,
// or else to the tracked process.
func (s *Stop) Repeat(sig syscall.Signal) {
	switch {
	case s.stoppingLeftovers():
		s.recordSent(sig)
		for _, pid := range slices.Sorted(maps.Keys(s.recipients)) {
			if r := s.recipients[pid]; r.step > 0 && (!r.delayBegan.IsZero() || s.processes.IsServer(pid)) {
				s.host.Send(pid, sig)
			}
		}
	case !s.stepSent && s.snapshotDeadline().IsZero(): // Drop sig: it is not known yet which process gets even the first request's signal.
	case len(s.processes.Servers) > 0 && s.turn.wrapperPID != 0 && !s.turn.over:
		s.turn.pendingRepeat = sig
	default:
		if !s.stepSent {
			s.stopTracked(model.Snapshot{NoProc: true}) // The first request's signal has to go out before the second's.
		}
		s.recordSent(sig)
		s.processes.Signal(s.host, sig, s.plan.SignalGroup)
	}
}
