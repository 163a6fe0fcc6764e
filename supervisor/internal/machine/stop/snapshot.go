package stop

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// The kernel does not announce an exec or a reparenting, so a stop polls /proc for snapshots of the process tree: quickly
// for a second after a new stop signal is due or the server has ended, and then slowly, to spare the database's CPU quota.
const (
	fastPoll = 25 * time.Millisecond
	slowPoll = 200 * time.Millisecond
)

// SnapshotInterval returns how old the last snapshot may become before the stop needs another, and whether it needs any.
func (s *Stop) SnapshotInterval() (interval time.Duration, needed bool) {
	switch {
	case s.stage != Signalling && s.stage != Killing:
		return 0, false
	case s.snapshotOutdated, s.leftovers.emptySnapshots > 0, s.leftovers.allIgnoreTerm && s.stage == Signalling:
		return 0, true
	}
	needed = s.stage == Killing || s.stoppingLeftovers() || s.trackedMayNeedSignal()
	if s.stage == Killing || min(s.since(s.stepBegan), s.since(s.leftovers.began)) < time.Second {
		return fastPoll, needed
	}
	return slowPoll, needed
}

// SnapshotRequested tells the stop that a new scan of /proc has been asked for, so the next snapshot will not be out of date.
func (s *Stop) SnapshotRequested() { s.snapshotOutdated = false }

// Observe acts on a snapshot of the processes of the program that is being stopped. Nearly every signal of a stop is sent from here.
func (s *Stop) Observe(snapshot model.Snapshot) {
	outdated := s.snapshotOutdated && !snapshot.NoProc
	tooEarly := s.stage <= PreStop || s.step == 0 && s.stage != Killing
	if outdated || tooEarly || s.Over() {
		return
	}
	if s.processes.Tracked() == 0 {
		// There is no point in waiting for what candor may not signal, such as the orphan of a `docker exec -u root`.
		snapshot.Processes = slices.DeleteFunc(slices.Clone(snapshot.Processes), func(p model.Process) bool { return p.Unsignalable })
	}
	tree := snapshot.Processes
	s.updateRecipients(tree)
	if s.turn.wrapperPID != 0 && s.turn.wrapperEndedAt.IsZero() && !snapshot.NoProc && !isAlive(tree, s.turn.wrapperPID) {
		s.turn.wrapperEndedAt = s.host.Now()
	}
	switch {
	case !s.stoppingLeftovers() && s.stage == Signalling:
		s.stopTracked(snapshot)
	case snapshot.TimedOut:
		s.stopGroup()
	case s.stoppingLeftovers() && len(tree) == 0:
		// One snapshot can miss a process that forks and exits while /proc is being read.
		s.leftovers.emptySnapshots++
		if s.leftovers.emptySnapshots >= 2 {
			s.stage = Finished
		}
		return
	case s.stage == Killing:
		s.killTree(tree)
	default:
		s.stopLeftovers(tree)
	}
	s.leftovers.emptySnapshots = 0
}

// stopGroup signals the process group in which the program was started, as its remaining processes cannot be listed while /proc hangs.
func (s *Stop) stopGroup() {
	s.leftovers.allIgnoreTerm = false
	switch {
	case s.processes.Group == 0:
		s.stage = Finished // This is the container's last stop, of strays such as a kubectl exec's orphans. They have no known group.
	case s.stage == Killing:
		s.killProcess(-s.processes.Group, "its process group")
	case s.lastGroupSignal.step < s.step && !s.leftovers.signalled:
		s.signalGroup()
	}
}

func findAlive(tree []model.Process, pid model.PID) (model.Process, bool) {
	if i := slices.IndexFunc(tree, func(p model.Process) bool { return p.PID == pid && !p.Zombie }); i >= 0 {
		return tree[i], true
	}
	return model.Process{}, false
}

func isAlive(tree []model.Process, pid model.PID) bool {
	_, alive := findAlive(tree, pid)
	return alive
}
