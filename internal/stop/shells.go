package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

// A shell runs no trap while a command of its own runs, and a trap that ends in `wait` awaits them all.
// So after the main process has ended, a command that is older than its shell's signal can hold up the stop for ever.

// noteBlockers remembers the commands that a shell with a trap for sig was running when it had that signal.
func (s *Stop) noteBlockers(shell process.Info, sig syscall.Signal, tree []process.Info) {
	if !shell.Launcher || !shell.Caught.Has(sig) {
		return
	}
	for _, p := range tree {
		if p.Parent == shell.PID && s.mayBlock(p) {
			s.recipient(p.PID).blocksSince = s.world.Now()
			if p.OnlyWaits() {
				s.recipient(shell.PID).waitedIn = commandLine(p)
			}
		}
	}
}

// mayBlock is false for a log filter, which ends with the shell and must not break its output before.
// cat is the exception, as scripts also use it to wait.
func (s *Stop) mayBlock(p process.Info) bool {
	return alive(p) && p.PID != s.processes.Server && (!process.IsFilter(p.Name) || p.Name == "cat")
}

// stopBlockers sends TERM to those commands, once their shell has stood idle for long enough to have ended them itself.
func (s *Stop) stopBlockers(tree []process.Info) {
	// A shell is at work if it has begun a new command. One that has stopped its server may also be waiting, in its trap, for a helper.
	atWork, trapWaits := map[process.PID]bool{}, map[process.PID]bool{}
	for _, p := range tree {
		if !s.mayBlock(p) || p.PID == p.Root {
			continue
		}
		older := !s.recipient(p.PID).blocksSince.IsZero()
		atWork[p.Parent] = atWork[p.Parent] || !older && !s.isBackInLoop(p)
		trapHasRun := p.Parent == s.turn.holder && !s.turn.sat
		trapWaits[p.Parent] = trapWaits[p.Parent] || older && trapHasRun && !p.OnlyWaits()
	}
	for _, p := range tree {
		switch r := s.recipient(p.PID); {
		case r.blocksSince.IsZero(), r.steps > 0, p.PID == p.Root, !alive(p):
		case atWork[p.Parent], trapWaits[p.Parent] && p.OnlyWaits():
			r.blocksSince = s.world.Now()
		case s.reached(s.blockerDueAt(p)):
			if !p.OnlyWaits() {
				s.world.Log(model.Warn, "sending TERM to %s (pid %d), as the shell above it has not ended; if it needs longer, raise --leftover-timeout", p.Name, p.PID)
			}
			s.offer(p, syscall.SIGTERM)
			s.wake(p)
			s.noteBlockers(p, syscall.SIGTERM, tree)
		}
	}
}

// blockerDueAt is the zero time for a command that may be the database, which its shell may have signalled.
func (s *Stop) blockerDueAt(p process.Info) time.Time {
	since := s.recipient(p.PID).blocksSince
	if since.Before(s.drain.since) {
		since = s.drain.since
	}
	switch {
	case p.WaitsForEver():
		return since.Add(leftoverGrace)
	case p.OnlyWaits() && (!s.mayHavePassedOn || p.Age > s.world.Now().Sub(s.began)):
		return since.Add(RelayWindow) // A younger one may be a pause in a trap that a wrapper's signal has begun.
	case s.processes.ServerHasSpoken && s.isNoServer(p):
		return since.Add(s.patienceAfterServer())
	}
	return time.Time{}
}

// patienceAfterServer is how long a shell that outlives its server may seem to do nothing.
func (s *Stop) patienceAfterServer() time.Duration { return max(s.plan.LeftoverTimeout, RelayWindow) }

// awaitsBlocker reports whether a shell may be waiting for an older command that is still acting on its TERM.
func (s *Stop) awaitsBlocker(shell process.Info, tree []process.Info) bool {
	return slices.ContainsFunc(tree, func(p process.Info) bool {
		r := s.recipient(p.PID)
		return p.Parent == shell.PID && alive(p) && !r.blocksSince.IsZero() && r.steps > 0 && !r.ignored
	})
}

// isBackInLoop reports whether a process is a new turn of the sleep in which its shell had the signal.
func (s *Stop) isBackInLoop(p process.Info) bool {
	return p.PID != p.Root && p.OnlyWaits() && len(p.Args) > 0 && s.recipient(p.PID).blocksSince.IsZero() && s.recipient(p.Parent).waitedIn == commandLine(p)
}

// killLoops ends the shells whose trap has led back to their loop, which no signal will change.
// With no server known, such a shell could be the database.
func (s *Stop) killLoops(tree []process.Info) {
	for _, p := range tree {
		if !s.processes.ServerHasSpoken || !s.isBackInLoop(p) || p.Parent == s.turn.holder {
			continue
		}
		if shell, lives := find(tree, p.Parent); lives && s.isNoServer(shell) && !s.recipient(shell.PID).killed {
			s.killShell(shell, "seems to have gone back to its loop")
		}
	}
}

// killShell ends a wrapper that outlives its server for no purpose. That does not change the ending's reason.
func (s *Stop) killShell(shell process.Info, which string) {
	s.recipient(shell.PID).killed = true
	s.world.Send(shell.PID, syscall.SIGKILL)
	s.world.Log(model.Warn, "sending KILL to %s (pid %d), which %s; end its handler for TERM with an exit, or if that is still at work, raise --leftover-timeout", shell.Name, shell.PID, which)
}
