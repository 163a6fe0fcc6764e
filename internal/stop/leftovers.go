package stop

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/server"
)

const (
	// leftoverGrace is how long a leftover has to finish by itself before it is signalled.
	leftoverGrace = 200 * time.Millisecond
	// RelayWindow is how close a wrapper's exit must be to its child's to count as passing on its status.
	RelayWindow = 2 * time.Second
	// mostKillsLogged keeps a crowd of leftovers from filling the log.
	mostKillsLogged = 5
)

// drain is the second half of a stop, after the main process has ended.
type drain struct {
	since time.Time // zero while the main process lives
	// statusUnknown means that the main process's status went to its own parent.
	statusUnknown bool
	emptySurveys  int // in a row
	// seemsUnreachable means that the last survey showed only processes that no signal can reach.
	seemsUnreachable bool
	kills            int // of leftovers that ignore TERM
	remarked         bool
}

func (s *Stop) draining() bool { return !s.drain.since.IsZero() }

// MainEnded begins the second half of the stop. It reports whether the status is provisional:
// it says so little about how the database ended that the failure of a leftover replaces it.
func (s *Stop) MainEnded(status exitcode.Status) (provisional bool) {
	s.release()
	s.drain, s.lookOutdated = drain{since: s.world.Now(), statusUnknown: status.Unknown}, true
	if r := s.recipients[s.processes.Command]; r != nil && r.launcher && !r.hadTurn {
		delete(s.recipients, s.processes.Command) // It sat on the first signal, and now gets TERM.
	}
	if s.processes.ServerHasSpoken {
		return status.Unknown
	}
	return s.noteCommandEnded(status)
}

// LeftoverEnded forgets a process, whose pid may now be reused.
func (s *Stop) LeftoverEnded(pid process.PID) {
	if s.serverGoesFirst() && pid == s.processes.Server {
		s.drain.since = s.world.Now() // The others' time begins now.
	}
	if s.processes.ServerHasSpoken && pid == s.processes.Server && s.recipient(pid).steps > 0 {
		s.turn.respawns++
	}
	delete(s.recipients, pid)
}

// serverGoesFirst reports whether the server has outlived the command. All else then waits for it, as it may need a log reader.
func (s *Stop) serverGoesFirst() bool { return s.processes.Server != 0 && !s.processes.ServerHasSpoken }

// stopLeftovers signals candor's own children, and leaves each to stop its own.
func (s *Stop) stopLeftovers(tree []process.Info) {
	s.confirmInFlight(tree)
	seemedUnreachable := s.drain.seemsUnreachable
	s.drain.seemsUnreachable = false
	if s.serverGoesFirst() {
		if p, seen := find(tree, s.processes.Server); seen && s.world.Now().Sub(s.drain.since) >= s.graceOf(p) {
			s.recipient(p.PID).adoptedAt = s.drain.since
			s.signalLeftover(p, tree)
		}
		return
	}
	// After a request, --leftover-timeout only ends what no signal can reach. Else it is one of the limits.
	overdue := s.plan.Origin != Itself && s.world.Now().Sub(s.drain.since) >= s.plan.LeftoverTimeout
	s.drain.seemsUnreachable = overdue && slices.ContainsFunc(tree, alive) && !slices.ContainsFunc(tree, s.mayBeStopping)
	if s.drain.seemsUnreachable {
		// As with an empty tree, it takes two surveys to be sure that none was missed.
		if seemedUnreachable {
			s.killUnreachable(tree)
		}
		return
	}
	s.stopBlockers(tree)
	holder, holderLives := s.finishHolder(tree)
	leftovers := slices.DeleteFunc(slices.Clone(tree), func(p process.Info) bool {
		aboveHolder := holderLives && p.PID == holder.Root && p.PID != holder.PID
		return p.PID != p.Root && p.PID != s.processes.Server || aboveHolder
	})
	// In `db | tee`, ending tee first would end the database by SIGPIPE.
	writerLives := slices.ContainsFunc(leftovers, func(p process.Info) bool { return !p.ReadsPipe })
	// A backup in a wrapper's trap may go through a daemon, such as a tunnel.
	holderWorks := holderLives && s.world.Now().Sub(s.turn.lastBusy) < time.Second
	for _, p := range leftovers {
		r := s.recipient(p.PID)
		mayBeNeeded := p.ReadsPipe && writerLives || holderWorks && s.isNoServer(p)
		if !r.adopted() || mayBeNeeded && r.steps == 0 {
			r.adoptedAt = s.world.Now()
		}
		if s.world.Now().Sub(r.adoptedAt) < s.graceOf(p) {
			continue
		}
		sig := s.signalLeftover(p, tree)
		if overdue {
			s.pressLeftover(p, sig)
		}
	}
	if overdue {
		s.killLoops(tree)
	}
}

func alive(p process.Info) bool { return !p.Zombie }

// mayBeStopping is false for a process that no stop signal has reached or can.
func (s *Stop) mayBeStopping(p process.Info) bool {
	r := s.recipient(p.PID)
	return alive(p) && (!p.Ignored.Has(syscall.SIGTERM) || !p.Ignored.Has(s.signal()) || r.steps > 0 && !r.ignored)
}

// graceOf returns how long a leftover is left alone.
func (s *Stop) graceOf(p process.Info) time.Duration {
	switch {
	case s.blame.inFlight && !s.plan.Repeatable && slices.Contains(s.blame.likelyServers, p.PID):
		return wrapperPatience
	case p.PID == s.processes.Server && s.serverIsStarting():
		return model.EarlyStopWait
	case p.PID == s.processes.Server:
		return 0
	case p.PID == s.turn.top && s.processes.Server == 0:
		return RelayWindow // It is a wrapper that was passed by, and may have something to finish.
	case p.PID == s.processes.Command && s.drain.statusUnknown && s.plan.Origin != Itself && s.processes.Server == 0:
		return RelayWindow // Only its exit can still tell how the stop went.
	}
	return leftoverGrace
}

// signalLeftover offers a leftover its signal, and returns which that is.
func (s *Stop) signalLeftover(p process.Info, tree []process.Info) syscall.Signal {
	sig, r := s.safeSignal(), s.recipient(p.PID)
	if p.Ignored.Has(sig) || s.isNoServer(p) {
		sig = syscall.SIGTERM
	}
	if sig != s.signal() && r.steps > 0 && !r.launcher {
		r.steps = s.step // It has had its TERM at an earlier step.
	}
	if !s.offer(p, sig) {
		return sig
	}
	s.wake(p)
	s.noteBlockers(p, sig, tree)
	if s.plan.Completed != "" && !s.drain.remarked {
		s.drain.remarked = true
		s.world.Log(model.Warn, "%s but left %s (pid %d) running, which is stopped now. If that is the database, "+
			"keep it in the foreground or name its --pid-file", s.plan.Completed, p.Name, p.PID)
	}
	return sig
}

// isNoServer reports whether a leftover is known to be something else. The stop signal is for servers, and bash would sit on an INT.
func (s *Stop) isNoServer(p process.Info) bool {
	switch {
	case p.PID == s.processes.Server:
		return false
	case !s.processes.ServerHasSpoken:
		return p.PID == s.processes.Command && p.Launcher
	case len(s.plan.Server.Names) > 0:
		return !server.Is(p, s.plan.Server)
	}
	return p.PID == s.processes.Command || p.PID == s.turn.top || s.recipient(p.PID).hadTurn
}

// pressLeftover deals with a leftover that is still there after --leftover-timeout. One that may be flushing is only waited for.
func (s *Stop) pressLeftover(p process.Info, sig syscall.Signal) {
	switch r := s.recipient(p.PID); {
	case r.killed:
	case r.ignored && p.Ignored.Has(syscall.SIGTERM):
		r.killed = true
		s.world.Send(p.PID, syscall.SIGKILL)
		s.drain.kills++
		if s.drain.kills <= mostKillsLogged {
			s.world.Log(model.Warn, "sending KILL to %s (pid %d), which ignores TERM (--leftover-timeout)", p.Name, p.PID)
		}
	case p.Launcher && sig == syscall.SIGINT && !r.termAfterInt:
		r.termAfterInt = true // bash sits on an INT for as long as its child runs.
		s.send(p.PID, syscall.SIGTERM)
	case !s.drain.remarked:
		s.drain.remarked = true
		s.world.Log(model.Info, "still waiting for %s (pid %d) to finish; --stop-timeout would put a limit on that", p.Name, p.PID)
	}
}

func (s *Stop) repeatToLeftovers(sig syscall.Signal) {
	for _, pid := range slices.Sorted(maps.Keys(s.recipients)) {
		if r := s.recipients[pid]; r.adopted() && r.steps > 0 {
			s.world.Send(pid, sig)
		}
	}
}
