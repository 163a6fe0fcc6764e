package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

const (
	// leftoverDelay is how long a leftover has to end by itself before it is signalled.
	leftoverDelay = 200 * time.Millisecond
	// wrapperDelay is the longer wait for a wrapper, which may have the server's exit status to pass on,
	// and for the processes that a busy wrapper may need.
	wrapperDelay = 2 * time.Second
	// maxKillsLogged keeps a crowd of leftovers from filling the log.
	maxKillsLogged = 5
)

// drainState is the state of the second half of a stop, in which the tracked process has ended and only leftovers remain.
type drainState struct {
	began          time.Time // when the tracked process or the last server ended; zero until then
	lastWorkAt     time.Time // when a shell or wrapper was last seen to work on its signal; --leftover-timeout runs from here
	serverRestarts int       // how many servers that a wrapper started during the stop have ended
	commandCaught  bool      // the command had a handler for its signal
	signalled      bool      // some process has been signalled since the drain began
	emptySnapshots int       // how many snapshots in a row have shown no process
	allIgnoreTerm  bool      // the last snapshot showed only processes that ignore SIGTERM
	kills          int
	loggedLeftover bool // the one log line about a leftover that still runs has been written
}

func (s *Stop) draining() bool { return !s.drain.began.IsZero() }

// BeginDrain tells the stop that the tracked process has ended.
func (s *Stop) BeginDrain() {
	s.unfreezeSu()
	s.drain.began, s.drain.lastWorkAt, s.snapshotOutdated = s.host.Now(), s.host.Now(), true
}

// ProcessEnded forgets a process, whose pid may be reused. Call it before the process is removed from Processes.
func (s *Stop) ProcessEnded(pid model.PID, status exitcode.Status) {
	r := s.recipient(pid)
	if pid == s.processes.Command {
		s.drain.commandCaught = r.caught
	}
	if pid == s.turn.wrapper && slices.Contains(s.sentSignals, status.Signal) {
		s.turn.mayHaveForwarded = false // The wrapper has died of the signal.
	}
	if s.draining() && s.processes.IsServer(pid) {
		s.BeginDrain() // The timeouts of the other leftovers run from the last server's end.
		if !r.predatesSignal {
			s.drain.serverRestarts++
		}
	}
	delete(s.recipients, pid)
}

// stopLeftovers signals candor's own children, and leaves each of them to stop its descendants.
func (s *Stop) stopLeftovers(tree []model.Process) {
	allIgnoredTermBefore := s.drain.allIgnoreTerm
	s.drain.allIgnoreTerm = false
	// candor may learn of a server's end later than of its wrapper's, so a server gets the delay too.
	if s.plan.Initiator != ByItself || s.since(s.began) >= leftoverDelay {
		s.signalServers(tree)
	}
	if slices.ContainsFunc(s.processes.Servers, func(server Server) bool { return s.recipient(server.PID).predatesSignal }) {
		return // A server that is still shutting down may need the other leftovers, such as the reader of its log.
	}
	s.recordWork(tree)
	// If the run ended by itself, --leftover-timeout is a hard deadline (see firstTimeout). Otherwise it ends only idle processes.
	overdue := s.plan.Initiator != ByItself && s.since(s.drain.lastWorkAt) >= s.plan.LeftoverTimeout
	anyAlive := slices.ContainsFunc(tree, func(p model.Process) bool { return !p.Zombie })
	if overdue && anyAlive && !slices.ContainsFunc(tree, s.mayBeStopping) {
		s.drain.allIgnoreTerm = true
		if allIgnoredTermBefore { // It takes two snapshots to be sure that no process was missed.
			s.killTermIgnorers(tree)
		}
		return
	}
	s.stopChildren(tree)
	for _, p := range slices.Backward(tree) {
		if s.blocksShell(p, overdue) && s.sendOnce(p, syscall.SIGTERM) {
			s.drain.lastWorkAt = s.host.Now() // The shell's trap has yet to run.
			if overdue && !p.OnlyWaits() {
				s.host.Log(model.Warn, "sending TERM to %s (pid %d), as the shell above it has not ended; "+
					"if it needs longer, raise --leftover-timeout", p.Name, p.PID)
			}
		}
	}
	// One further server may belong to a last job, but a script that starts yet another is a loop that SIGTERM does not end.
	restartLoop := s.drain.serverRestarts > 0 && len(s.processes.Servers) > 0
	if overdue && s.since(s.drain.lastWorkAt) >= s.plan.LeftoverTimeout || restartLoop {
		for _, p := range tree {
			s.killIfStuck(p, overdue)
		}
	}
}

// recordWork notes which shells and wrappers are acting on their signal. A sleep does not extend --leftover-timeout.
func (s *Stop) recordWork(tree []model.Process) {
	for _, p := range tree {
		r, parent := s.recipient(p.PID), s.recipient(p.Parent)
		if !s.isSubcommand(p) {
			continue
		}
		belowWrapper := s.turn.wrapper != 0 && s.isWrapper(p.Parent)
		parentSignalled := belowWrapper || parent.launcher && !parent.ignored
		if belowWrapper && s.isNewCommand(p) {
			s.turn.busyAt = s.host.Now()
		}
		atWork := parentSignalled && (s.isNewCommand(p) || r.step > 0 && !r.ignored && !p.Launcher)
		if atWork && !p.OnlyWaits() {
			s.drain.lastWorkAt = s.host.Now()
		}
		// A trap that has stopped the server may also be waiting for another child that it has signalled, such as a proxy.
		if atWork || p.Parent == s.turn.wrapper && !s.turn.bypassed && !p.OnlyWaits() {
			parent.busyAt = s.host.Now()
		}
	}
}

// isSubcommand reports whether a live process is the child of another leftover, and is neither a server nor the reader of a log.
func (s *Stop) isSubcommand(p model.Process) bool {
	readsLog := model.IsLogFilter(p.Name) && p.Name != "cat" // Scripts also use cat to wait.
	return p.PID != p.Root && !p.Zombie && !readsLog && !s.processes.IsServer(p.PID)
}

// mayBeStopping is false for a process that no stop signal has reached or can reach.
func (s *Stop) mayBeStopping(p model.Process) bool {
	r := s.recipient(p.PID)
	ignoresAll := p.Ignored.Has(syscall.SIGTERM) && p.Ignored.Has(s.stepSignal())
	return !p.Zombie && (!ignoresAll || r.step > 0 && !r.ignored || s.processes.IsServer(p.PID))
}

func (s *Stop) stopChildren(tree []model.Process) {
	wrapper, wrapperAlive := findAlive(tree, s.turn.wrapper)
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
		// A backup in a wrapper's trap may go through a daemon, such as a tunnel.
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

// likelyServerEnded reports whether a likely server is gone, which shows that the script did more than forward its signal and exit.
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
	if p.Ignored.Has(sig) || p.Launcher || s.processes.HadServer {
		sig = syscall.SIGTERM
	}
	if sig != s.stepSignal() && r.step > 0 {
		r.step = s.step // The child has had its SIGTERM at an earlier step.
	}
	if s.sendOnce(p, sig) && s.plan.CompletedText != "" && !s.drain.loggedLeftover {
		s.drain.loggedLeftover = true
		s.host.Log(model.Warn, "%s but left %s (pid %d) running, which is stopped now. If that is the database, "+
			"keep it in the foreground or name its --pid-file", s.plan.CompletedText, p.Name, p.PID)
	}
}

// blocksShell reports whether a command keeps a signalled shell from ending, as `tail -f` does in `trap exit TERM; tail -f log`.
// A shell runs no trap while its foreground command runs, and a trap that ends in `wait` waits for all of the shell's children.
func (s *Stop) blocksShell(p model.Process, overdue bool) bool {
	r, shell := s.recipient(p.PID), s.recipient(p.Parent)
	switch {
	case !s.isSubcommand(p), r.step > 0, !shell.launcher, shell.ignored:
		return false
	case overdue && s.processes.HadServer:
		return r.predatesSignal
	case overdue:
		return p.OnlyWaits() // With no server known, any other command may be the database.
	}
	// If candor had to signal the server itself, the shell's trap has not run, so whatever the shell was running is in the way.
	trapDidNotRun := p.Parent == s.turn.wrapper && s.turn.bypassed
	inTheWay := p.WaitsForEver() || r.predatesSignal && (p.OnlyWaits() || trapDidNotRun)
	return inTheWay && s.since(shell.busyAt) >= wrapperDelay && s.since(s.drain.began) >= leftoverDelay
}

// killIfStuck kills a leftover that its signal will never end, without making the ending a failure. One that may be flushing is spared.
func (s *Stop) killIfStuck(p model.Process, overdue bool) {
	r, why := s.recipient(p.PID), ""
	switch {
	case r.step == 0 || r.killed || p.Zombie || s.processes.IsServer(p.PID):
	case !overdue && !s.isWrapper(p.PID):
	case r.ignored && p.Ignored.Has(syscall.SIGTERM):
		why = "ignores TERM (--leftover-timeout)"
	case s.processes.HadServer && (p.Launcher || p.PID == s.turn.wrapper && s.turn.bypassed):
		why = "runs on after the server's end; end its handler for TERM with an exit, or if that is still at work, raise --leftover-timeout"
	case !s.drain.loggedLeftover:
		s.drain.loggedLeftover = true
		s.host.Log(model.Info, "still waiting for %s (pid %d) to finish; --stop-timeout would put a limit on that", p.Name, p.PID)
	}
	if why == "" {
		return
	}
	r.killed = true
	s.host.Send(p.PID, syscall.SIGKILL)
	if s.drain.kills++; s.drain.kills <= maxKillsLogged {
		s.host.Log(model.Warn, "sending KILL to %s (pid %d), which %s", p.Name, p.PID, why)
	}
}

// Blame says whether a leftover's failure may be the run's ending. With no server known, a leftover may be the database.
type Blame uint8

const (
	// Blameless is a leftover whose exit status never counts.
	Blameless Blame = iota
	// BlamedIfCommandDied counts only if the command died of the stop signal, instead of seeing the stop through.
	BlamedIfCommandDied
	// Blamed is a leftover that only its script can have asked to stop, as in `db & trap "kill $!" TERM; wait`.
	Blamed
)

// BlameOf classifies a child of candor that has just ended.
func (s *Stop) BlameOf(pid, group model.PID) Blame {
	switch r := s.recipient(pid); {
	case s.plan.Initiator == ByItself, len(s.sentSignals) == 0:
		return Blameless
	case r.likelyServer && r.step == 0:
		return Blamed
	case r.ofProgram, group == s.processes.Group:
		return BlamedIfCommandDied
	case r.step > 0 && !s.drain.commandCaught:
		// A daemon that was reparented long ago looks like the orphan of a kubectl exec, but it lived until candor signalled it.
		return BlamedIfCommandDied
	}
	return Blameless
}
