package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// Many processes of a run may have the server's name: a daemonising command, which forks a daemon and exits; the temporary server
// that an entry point runs to create a database; and the workers that outlive a server. This file says which exits are the database's.
// An exit is "unseen" if no snapshot of the process tree showed the process, and "unexplained" if neither status nor log says how it ended.

// decisiveServerExit returns the server exit that says how the database ended: the failure with the lowest pid. With no failure, it is
// the exit of the command that candor started, if that command was itself a server, and otherwise the latest exit.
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
	// A script such as `while :; do server; done` may start another server during the stop, which says nothing of how the stop went.
	restarted := r.bornDuringStop(e) && r.anyOtherServerExit(e, func(other processExit) bool {
		return other.pid < e.pid && !other.temporary && !r.onlyForkedDaemon(other)
	})
	// A temporary server's unexplained exit does not count if another server ended later. Nor does it if candor stopped the run
	// and the entry point's script ended without SIGKILL, because the script's exit status then shows whether the stop was clean.
	scriptDecides := r.trigger != "" && !r.commandExit.killed
	endedLater := func(other processExit) bool { return other.at.After(e.at) }
	superseded := e.temporary && e.unexplained() && (scriptDecides || r.anyOtherServerExit(e, endedLater))
	return !restarted && !superseded && !r.onlyForkedDaemon(e)
}

// wasUnseenDaemon reports whether e, an orphan that no snapshot showed, was the daemonised database, and not a worker or a second server.
// That holds if no older server still runs, and each server that was seen to end may only have forked e and exited.
func (r *record) wasUnseenDaemon(e processExit) bool {
	isOlder := func(live stop.Server) bool { return live.PID < e.pid }
	cannotHaveForkedIt := func(other processExit) bool {
		outlivedOrphan := other.daemon && other.at.After(e.at) || other.at.Sub(e.at) >= maxEventLag
		knownToHaveFailed := r.failed(other) && !other.unexplained()
		return !other.unseen() && (outlivedOrphan || other.group == e.group || knownToHaveFailed)
	}
	return !slices.ContainsFunc(r.Servers, isOlder) && !r.anyOtherServerExit(e, cannotHaveForkedIt)
}

// onlyForkedDaemon reports whether a process of unknown exit status only forked the server, as `redis-server --daemonize yes` does.
// Before Linux 6.15 candor cannot see that such a process exited 0, so it looks for a daemon that began at about that time.
func (r *record) onlyForkedDaemon(e processExit) bool {
	// A daemon leaves its parent's process group. The next server of a restart loop stays in it, though that too may be reparented to candor.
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
