package lifecycle

import (
	"slices"
	"time"
)

// A daemon can start and fail between two surveys, while candor follows nothing, or only the launcher that
// has forked it. All that candor then hears is the end of an orphan that has the server's name.

// longestLaunch is how long after it was found a process may still prove to be a launcher. The limit
// spares a settled server the reads that the end of each orphan costs meanwhile (see Concerns).
const longestLaunch = 30 * time.Second

// missedDaemon is the failure of a daemon that no survey has seen, and when candor heard of it.
type missedDaemon struct {
	Exited
	at time.Time
}

// mayHaveMissedServer reports whether a daemon may be running unseen. In a set-up, an orphan of its name could be a tool.
func (m *Machine) mayHaveMissedServer(p *program) bool {
	if !p.undisturbed() || !m.seeksByName(p) || p.settingUp() {
		return false
	}
	w := &p.run.server
	if w.state == serverFollowed {
		// A launcher is the child of a script that waits for it, and does not last.
		return w.belowWrapper && m.now.Sub(w.foundAt) < longestLaunch
	}
	return w.state != serverCrashed
}

// isMissedServer tells the failure of such a daemon from that of a worker, which has the server's name too.
func (m *Machine) isMissedServer(p *program, e Exited) bool {
	r, w := p.run, &p.run.server
	if !m.mayHaveMissedServer(p) || !slices.Contains(p.cfg.Server.Names, e.Name) || p.endsCleanly(e.Status) {
		return false
	}
	switch {
	case w.state == serverUnseen:
		return true
	case e.Group == w.lastPID:
		return false // Only its workers stay in the process group that a server leads.
	case e.PID > w.lastPID && e.Group != r.ServerGroup:
		return true // A daemon is younger than its launcher, and leaves the launcher's group.
	}
	// The end of a server voids the results of the checks, so if they pass, there is a new one.
	return w.state == serverDown && (!r.wasReady || p.failingReadyCheck() == "")
}

// missedServerEnded acts on the failure at once, or else when the followed process proves to be a launcher.
func (m *Machine) missedServerEnded(p *program, e Exited) {
	w := &p.run.server
	if w.state == serverFollowed {
		w.missed = missedDaemon{e, m.now}
		return
	}
	m.followServer(p, e.PID, e.Group)
	w.missed = missedDaemon{e, m.now}
	m.serverEnded(p, e)
}

// endThatCounts returns the missed daemon's end if the followed process was only its launcher. Otherwise it returns
// the process's own, and forgets the daemon. A launcher ends well, and no later than its daemon, though the
// news of it may be slower. A process that ran on was a server, beside another that failed.
func (m *Machine) endThatCounts(p *program, followed Exited) Exited {
	w := &p.run.server
	endedWell := followed.Status == success || followed.Status.Unknown
	if w.missed.PID == followed.PID || endedWell && m.now.Before(w.missed.at.Add(serverNewsWait)) {
		return w.missed.Exited
	}
	w.missed = missedDaemon{}
	return followed
}
