package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// Many processes of a run may have the server's name: a launcher that forks a daemon and exits, an entry point's
// temporary server, and the workers that outlive a server. This file says which of their exits are the database's.

// decisiveServerExit returns the exit of the first server that failed, or else the command's if that was a server, or else the latest.
func (r *record) decisiveServerExit() (chosen processExit, found bool) {
	for _, e := range r.serverExits {
		switch {
		case !r.isDatabaseExit(e):
		case r.failed(e):
			return e, true
		case !found, e.pid == r.commandExit.pid, chosen.pid != r.commandExit.pid && !e.at.Before(chosen.at):
			chosen, found = e, true
		}
	}
	return chosen, found
}

// crashes returns the servers' failures that have not been reported yet. The unexplained exit
// of a temporary server is no crash, because its script has probably stopped it.
func (r *record) crashes() []processExit {
	if r.awaitsShutdownEvidence() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.serverExits), func(e processExit) bool {
		return !r.isDatabaseExit(e) || !r.failed(e) || e.temporary && e.unexplained()
	})
}

// isDatabaseExit is false for an exit that says nothing about the database, although the process had the server's name.
func (r *record) isDatabaseExit(e processExit) bool {
	if e.unseen() {
		return r.wasUnseenDaemon(e)
	}
	// A server that a script's loop starts during the stop says nothing of how the stop went.
	restarted := r.bornDuringStop(e) && r.anyOtherServerExit(e, func(other processExit) bool {
		return other.pid < e.pid && !other.temporary && !r.wasLauncher(other)
	})
	// The unexplained exit of a temporary server gives way to a later server's, or in a stop to the script's own.
	scriptDecides := r.trigger != "" && !r.commandExit.killed
	endedLater := func(other processExit) bool { return other.at.After(e.at) }
	superseded := e.temporary && e.unexplained() && (scriptDecides || r.anyOtherServerExit(e, endedLater))
	return !restarted && !superseded && !r.wasLauncher(e)
}

// wasUnseenDaemon reports whether an orphan that no snapshot showed was the database, and not a worker or a second server.
// The orphan was the database if every other server could have been its launcher.
func (r *record) wasUnseenDaemon(e processExit) bool {
	isOlder := func(live stop.Server) bool { return live.PID < e.pid }
	isNoLauncher := func(other processExit) bool {
		outlivedOrphan := other.daemon && other.at.After(e.at) || other.at.Sub(e.at) >= maxEventLag
		knownToHaveFailed := r.failed(other) && !other.unexplained()
		return !other.unseen() && (outlivedOrphan || other.group == e.group || knownToHaveFailed)
	}
	return !slices.ContainsFunc(r.Servers, isOlder) && !r.anyOtherServerExit(e, isNoLauncher)
}

// wasLauncher reports whether a process with an unknown exit status only forked a daemon, as `redis-server --daemonize yes` does.
// An old kernel does not tell candor that the launcher exited 0, but its daemon shows what it was.
func (r *record) wasLauncher(e processExit) bool {
	// A daemon leaves its launcher's process group. The next server of a loop stays in the group, though it too may be reparented.
	isForkedDaemon := func(reparented bool, group model.PID, born time.Time) bool {
		return reparented && group != e.group && !born.Before(e.born) && born.Sub(e.at) < maxEventLag
	}
	daemonLives := slices.ContainsFunc(r.Servers, func(live stop.Server) bool { return isForkedDaemon(live.Daemon, live.Group, live.Born) })
	daemonEnded := r.anyOtherServerExit(e, func(other processExit) bool {
		return isForkedDaemon(other.daemon, other.group, other.born) || other.unseen() && e.unexplained() && r.wasUnseenDaemon(other)
	})
	return e.status.Unknown && (daemonLives || daemonEnded)
}

func (r *record) anyOtherServerExit(e processExit, match func(other processExit) bool) bool {
	return slices.ContainsFunc(r.serverExits, func(other processExit) bool { return other.pid != e.pid && match(other) })
}
