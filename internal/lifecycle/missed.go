package lifecycle

import "slices"

// A daemon can start and fail between two surveys, while candor follows nothing, or only the launcher that
// has forked it. All that candor then hears is the end of an orphan that has the server's name.

// mayHaveMissedServer reports whether that may be so now. In a set-up, such an orphan could be a tool.
func (m *Machine) mayHaveMissedServer(p *program) bool {
	if !p.undisturbed() || !m.seeksByName(p) || p.settingUp() {
		return false
	}
	return p.run.server.state == serverUnseen || p.run.server.state == serverDown || m.mayFollowLauncher(p)
}

// mayFollowLauncher reports whether the process that candor follows is new enough to be only a daemon's launcher.
func (m *Machine) mayFollowLauncher(p *program) bool {
	r := p.run
	return r.server.state == serverFollowed && r.Server != r.Command && m.isNew(&r.server)
}

func (m *Machine) isNew(w *serverWatch) bool { return m.now.Sub(w.foundAt) < successorWait }

// isMissedServer tells the failure of such a daemon from that of a worker, which has the server's name too.
func (m *Machine) isMissedServer(p *program, e Exited) bool {
	r, w := p.run, &p.run.server
	if !m.mayHaveMissedServer(p) || !slices.Contains(p.cfg.Server.Names, e.Name) || p.endsCleanly(e.Status) {
		return false
	}
	// A daemon is younger than its launcher, and leaves the launcher's process group.
	younger, detached := e.PID > w.lastPID, e.Group != r.ServerGroup && e.Group != w.lastPID
	switch w.state {
	case serverFollowed:
		return younger && (detached || !r.wasReady)
	case serverDown:
		// The end of a server voids the results of the checks, so if they pass, there is a new one.
		return younger && detached || !r.wasReady || p.failingReadyCheck() == ""
	}
	return true
}

// missedServerEnded acts on the failure at once, or else when the followed process proves to be a launcher by ending well.
func (m *Machine) missedServerEnded(p *program, e Exited) {
	w := &p.run.server
	if w.state == serverFollowed {
		w.missed = e
		return
	}
	m.followServer(p, e.PID, e.Group)
	w.missed = e
	m.serverEnded(p, e)
}

// daemonOr returns the end that counts when the followed process has ended: its daemon's, if it was only a launcher.
func (m *Machine) daemonOr(p *program, followed Exited) Exited {
	w := &p.run.server
	endedWell := followed.Status == success || followed.Status.Unknown
	if w.missed.PID == followed.PID || w.missed.PID != 0 && endedWell && m.isNew(w) {
		return w.missed
	}
	w.missed = Exited{}
	return followed
}
