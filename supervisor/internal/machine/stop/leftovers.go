package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

const (
	// leftoverDelay is how long a leftover has to end by itself before it is signalled. A leftover is a process
	// that outlives the tracked process, which is the server if one is known, else the command that candor started.
	leftoverDelay = 200 * time.Millisecond
	// wrapperDelay is the longer wait for a wrapper (a script or tool above the server), which may have the server's exit status
	// to pass on, and for the processes that a busy wrapper may need.
	wrapperDelay = 2 * time.Second
	// maxKillsLogged keeps a crowd of leftovers from filling the log.
	maxKillsLogged = 5
)

// leftoverState is the state of the second half of a stop, in which the tracked process has ended and only leftovers remain.
type leftoverState struct {
	began          time.Time // when the tracked process or the last server ended; zero until then
	lastWorkAt     time.Time // when a shell or wrapper was last seen running a command for its trap; --leftover-timeout runs from here
	serverRestarts int       // how many servers have both started and ended during the stop, as under a script's restart loop
	commandCaught  bool      // the command, now ended, had a handler for the stop signal that it was sent
	signalled      bool      // some process has been signalled since the tracked process ended
	emptySnapshots int       // how many snapshots in a row have shown no process
	allIgnoreTerm  bool      // --leftover-timeout has passed, and the last snapshot of the tree showed only processes that ignore SIGTERM
	kills          int       // how many processes killIfStuck has killed
	loggedLeftover bool      // a leftover that still runs has been logged, which happens once in a stop
}

func (s *Stop) stoppingLeftovers() bool { return !s.leftovers.began.IsZero() }

// BeginStoppingLeftovers tells the stop that the tracked process has ended.
func (s *Stop) BeginStoppingLeftovers() {
	s.unfreezeSu()
	s.leftovers.began, s.leftovers.lastWorkAt, s.snapshotOutdated = s.host.Now(), s.host.Now(), true
}

// ProcessEnded forgets a process, whose pid may be reused. Call it while s.processes still lists that pid as the command or a server.
func (s *Stop) ProcessEnded(pid model.PID, status exitcode.Status) {
	r := s.recipient(pid)
	if pid == s.processes.CommandPID {
		s.leftovers.commandCaught = r.hadHandler
	}
	if pid == s.turn.wrapperPID && slices.Contains(s.sentSignals, status.Signal) {
		s.turn.mayHaveForwarded = false // The wrapper has died of the signal, so it had no handler that could pass it on.
	}
	if s.stoppingLeftovers() && s.processes.IsServer(pid) {
		s.BeginStoppingLeftovers() // The timeouts of the other leftovers run from the last server's end.
		if !r.predatesSignal {
			s.leftovers.serverRestarts++
		}
	}
	delete(s.recipients, pid)
}

// stopLeftovers signals candor's own children, and leaves each of them to stop its descendants.
func (s *Stop) stopLeftovers(tree []model.Process) {
	allIgnoredTermBefore := s.leftovers.allIgnoreTerm
	s.leftovers.allIgnoreTerm = false
	// If nobody asked for the stop, a server that seems alive may have exited without candor having heard yet, so it gets leftoverDelay too.
	if s.plan.Initiator != ByItself || s.since(s.began) >= leftoverDelay {
		s.signalServers(tree)
	}
	if slices.ContainsFunc(s.processes.Servers, func(server Server) bool { return s.recipient(server.PID).predatesSignal }) {
		return // A server that is still shutting down may need the other leftovers, such as the reader of its log.
	}
	s.recordWork(tree)
	// If nobody asked for the stop, firstTimeout makes --leftover-timeout a hard deadline. Otherwise that timeout ends only idle processes.
	overdue := s.plan.Initiator != ByItself && s.since(s.leftovers.lastWorkAt) >= s.plan.LeftoverTimeout
	anyAlive := slices.ContainsFunc(tree, func(p model.Process) bool { return !p.Zombie })
	if overdue && anyAlive && !slices.ContainsFunc(tree, s.mayBeStopping) {
		s.leftovers.allIgnoreTerm = true
		if allIgnoredTermBefore { // It takes two snapshots to be sure that no process was missed.
			s.killTermIgnorers(tree)
		}
		return
	}
	s.stopChildren(tree)
	for _, p := range slices.Backward(tree) {
		if s.blocksShell(p, overdue) && s.sendOnce(p, syscall.SIGTERM) {
			s.leftovers.lastWorkAt = s.host.Now() // The shell's trap has yet to run.
			if overdue && !p.OnlyWaits() {
				s.host.Log(model.Warn, "sending TERM to %s (pid %d), as the shell above it has not ended; "+
					"if it needs longer, raise --leftover-timeout", p.Name, p.PID)
			}
		}
	}
	// A script may start one server during the stop to finish a last job. A second server shows a restart loop, which SIGTERM does not end.
	restartLoop := s.leftovers.serverRestarts > 0 && len(s.processes.Servers) > 0
	if overdue && s.since(s.leftovers.lastWorkAt) >= s.plan.LeftoverTimeout || restartLoop {
		for _, p := range tree {
			s.killIfStuck(p, overdue)
		}
	}
}

// recordWork notes which shells and wrappers are running child processes in response to the stop signal, as in a trap.
// Such work restarts --leftover-timeout, unless the child only waits, as sleep does.
func (s *Stop) recordWork(tree []model.Process) {
	for _, p := range tree {
		r, parent := s.recipient(p.PID), s.recipient(p.Parent)
		if !s.isSubcommand(p) {
			continue
		}
		belowWrapper := s.turn.wrapperPID != 0 && s.isWrapper(p.Parent)
		parentSignalled := belowWrapper || parent.shellLike && !parent.ignoredSignal
		if belowWrapper && s.isNewCommand(p) {
			s.turn.busyAt = s.host.Now()
		}
		atWork := parentSignalled && (s.isNewCommand(p) || r.step > 0 && !r.ignoredSignal && !p.ShellOrExecTool)
		if atWork && !p.OnlyWaits() {
			s.leftovers.lastWorkAt = s.host.Now()
		}
		// A trap that has stopped the server may also be waiting for another child that it has signalled, such as a proxy.
		if atWork || p.Parent == s.turn.wrapperPID && !s.turn.bypassed && !p.OnlyWaits() {
			parent.busyAt = s.host.Now()
		}
	}
}

// isSubcommand reports whether a live process is the child of another leftover, and is neither a server nor the reader of a log.
func (s *Stop) isSubcommand(p model.Process) bool {
	readsLog := model.IsLogFilter(p.Name) && p.Name != "cat" // Scripts also use cat to wait.
	return p.PID != p.Root && !p.Zombie && !readsLog && !s.processes.IsServer(p.PID)
}

// mayBeStopping reports whether a live process may yet end without SIGKILL: it is a server, or does not ignore
// both SIGTERM and the stop signal, or got its signal before it began to ignore them.
func (s *Stop) mayBeStopping(p model.Process) bool {
	r := s.recipient(p.PID)
	ignoresAll := p.Ignored.Has(syscall.SIGTERM) && p.Ignored.Has(s.stepSignal())
	return !p.Zombie && (!ignoresAll || r.step > 0 && !r.ignoredSignal || s.processes.IsServer(p.PID))
}

// stopChildren signals each child of candor whose signalDelay has passed. It skips servers, and an ancestor of the wrapper that had SIGTERM.
func (s *Stop) stopChildren(tree []model.Process) {
	wrapper, wrapperAlive := findAlive(tree, s.turn.wrapperPID)
	// In `db | tee`, ending tee first would end the database by SIGPIPE.
	writerAlive := slices.ContainsFunc(tree, func(p model.Process) bool { return p.PID == p.Root && !p.ReadsPipe })
	for _, p := range tree {
		aboveWrapper := wrapperAlive && p.PID == wrapper.Root && p.PID != wrapper.PID
		if p.PID != p.Root || p.Zombie || s.processes.IsServer(p.PID) || aboveWrapper {
			continue
		}
		r := s.recipient(p.PID)
		if r.delayBegan.IsZero() || p.ReadsPipe && writerAlive && r.step == 0 {
			r.delayBegan = s.host.Now()
		}
		// While the wrapper's trap is at work, spare candor's other children: the trap may be sending a backup through one, such as an ssh tunnel.
		mayBeNeeded := wrapperAlive && s.since(s.turn.busyAt) < wrapperDelay
		if !mayBeNeeded && s.since(r.delayBegan) >= s.signalDelay(p, tree) {
			s.signalChild(p)
		}
	}
}

// signalDelay returns how long a child of candor has to end by itself before it is signalled.
func (s *Stop) signalDelay(p model.Process, tree []model.Process) time.Duration {
	sleeps := slices.ContainsFunc(tree, func(child model.Process) bool { return child.Root == p.PID && child.OnlyWaits() })
	inLoop := sleeps || len(s.processes.Servers) > 0
	switch {
	case s.recipient(p.PID).likelyServer && s.turn.mayHaveForwarded && !s.plan.Repeatable && !s.likelyServerEnded(tree):
		return turnIdleTimeout
	case s.isWrapper(p.PID) && s.plan.Initiator != ByItself && !inLoop:
		return wrapperDelay
	}
	return leftoverDelay
}

// likelyServerEnded reports whether, with no server known, a process that was guessed to be the database is gone. That shows that
// the entry point's script has passed the stop signal on, so the script's other children need no extra time.
func (s *Stop) likelyServerEnded(tree []model.Process) bool {
	for pid, r := range s.recipients {
		if r.likelyServer && !isAlive(tree, pid) {
			return true
		}
	}
	return false
}

// signalChild sends the stop signal to a child that may be the database, and SIGTERM to any other.
func (s *Stop) signalChild(p model.Process) {
	sig, r := s.safeSignal(), s.recipient(p.PID)
	if p.Ignored.Has(sig) || p.ShellOrExecTool || s.processes.HadServer {
		sig = syscall.SIGTERM
	}
	if sig != s.stepSignal() && r.step > 0 {
		r.step = s.step // The child had SIGTERM at an earlier step of a series such as TERM,30s,INT, and gets no second.
	}
	if s.sendOnce(p, sig) && s.plan.CompletedText != "" && !s.leftovers.loggedLeftover {
		s.leftovers.loggedLeftover = true
		s.host.Log(model.Warn, "%s but left %s (pid %d) running, which is stopped now. If that is the database, "+
			"keep it in the foreground or name its --pid-file", s.plan.CompletedText, p.Name, p.PID)
	}
}

// blocksShell reports whether p keeps its parent, a signalled shell, from ending, as `tail -f` does in `trap exit TERM; tail -f log`.
// A shell runs no trap while its foreground command runs, and a trap that ends in `wait` waits for all of the shell's children.
func (s *Stop) blocksShell(p model.Process, overdue bool) bool {
	r, shell := s.recipient(p.PID), s.recipient(p.Parent)
	switch {
	case !s.isSubcommand(p), r.step > 0, !shell.shellLike, shell.ignoredSignal:
		return false
	case overdue && s.processes.HadServer:
		return r.predatesSignal
	case overdue:
		return p.OnlyWaits() // With no server known, a child that does more than wait may be the database.
	}
	// If candor had to signal the server itself, the shell's trap has not run, so whatever the shell was running is in the way.
	trapDidNotRun := p.Parent == s.turn.wrapperPID && s.turn.bypassed
	inTheWay := p.WaitsForEver() || r.predatesSignal && (p.OnlyWaits() || trapDidNotRun)
	return inTheWay && s.since(shell.busyAt) >= wrapperDelay && s.since(s.leftovers.began) >= leftoverDelay
}

// killIfStuck kills a leftover that its signal will never end, but spares one that may still be writing data.
// Such a kill does not make the program count as failed. overdue means that --leftover-timeout has passed.
func (s *Stop) killIfStuck(p model.Process, overdue bool) {
	r, why := s.recipient(p.PID), ""
	switch {
	case r.step == 0 || r.killed || p.Zombie || s.processes.IsServer(p.PID):
	case !overdue && !s.isWrapper(p.PID):
	case r.ignoredSignal && p.Ignored.Has(syscall.SIGTERM):
		why = "ignores TERM (--leftover-timeout)"
	case s.processes.HadServer && (p.ShellOrExecTool || p.PID == s.turn.wrapperPID && s.turn.bypassed):
		why = "runs on after the server's end; end its handler for TERM with an exit, or if that is still at work, raise --leftover-timeout"
	case !s.leftovers.loggedLeftover:
		s.leftovers.loggedLeftover = true
		s.host.Log(model.Info, "still waiting for %s (pid %d) to finish; --stop-timeout would put a limit on that", p.Name, p.PID)
	}
	if why == "" {
		return
	}
	r.killed = true
	s.host.Send(p.PID, syscall.SIGKILL)
	if s.leftovers.kills++; s.leftovers.kills <= maxKillsLogged {
		s.host.Log(model.Warn, "sending KILL to %s (pid %d), which %s", p.Name, p.PID, why)
	}
}

// Blame says whether a leftover's failure may decide the run's exit code. With no server known, a leftover may be the database.
type Blame uint8

const (
	// Blameless is a leftover whose exit status never counts.
	Blameless Blame = iota
	// BlamedIfCommandDied counts only if the stop signal killed the command, which so had no chance to wait for this leftover.
	BlamedIfCommandDied
	// Blamed counts even if the command exited 0: the leftover seems to be the database, stopped as in `db & trap "kill $!" TERM; wait`.
	Blamed
)

// BlameOf says whether the failure of a child of candor that has just ended may decide the exit code. group is its process group.
func (s *Stop) BlameOf(pid, group model.PID) Blame {
	switch r := s.recipient(pid); {
	case s.plan.Initiator == ByItself, len(s.sentSignals) == 0:
		return Blameless
	case r.likelyServer && r.step == 0:
		return Blamed
	case r.ofProgram, group == s.processes.Group:
		return BlamedIfCommandDied
	case r.step > 0 && !s.leftovers.commandCaught:
		// Nothing shows whether this is the program's daemon or the orphan of a kubectl exec. Its exit status counts
		// all the same, because it ran until candor signalled it, and so may be the database.
		return BlamedIfCommandDied
	}
	return Blameless
}
