package stop

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

const (
	// FallbackTimeout is the time until SIGKILL in a stop that has no --stop-timeout, and that no orchestrator will end by force.
	FallbackTimeout = 5 * time.Minute
	// abandonTimeout is how long candor waits for a process after SIGKILL, so that a stop ends even on a hung disk.
	abandonTimeout = 10 * time.Second
)

// killTimeout is a timeout after which a stop sends SIGKILL. The zero value never expires.
type killTimeout struct {
	from   time.Time
	length time.Duration
	flag   string // the flag to name in the log
}

func (t killTimeout) deadline() time.Time { return t.from.Add(t.length) }

// KillAfter adds a deadline for the whole stop. A timeout of 0 adds none.
func (s *Stop) KillAfter(from time.Time, timeout time.Duration) {
	if timeout > 0 {
		s.timeouts = append(s.timeouts, killTimeout{from, timeout, "--stop-timeout"})
	}
}

// HasDeadline reports whether KillAfter has set a time for SIGKILL.
func (s *Stop) HasDeadline() bool { return len(s.timeouts) > 0 }

// firstTimeout returns the timeout that expires first. --leftover-timeout, the limit for processes that outlive the database's server,
// counts only if the program ended without being asked to and no server is alive.
func (s *Stop) firstTimeout() (first killTimeout) {
	if s.plan.Initiator == ByItself && len(s.processes.Servers) == 0 {
		first = killTimeout{s.leftovers.began, s.plan.LeftoverTimeout, "--leftover-timeout"}
	}
	for _, t := range s.timeouts {
		if first.flag == "" || t.deadline().Before(first.deadline()) {
			first = t
		}
	}
	return first
}

// HalfwayToKill returns the midpoint between the start of the current stage and SIGKILL, or the zero time if there is no deadline.
// Any wait before the database's server is signalled, such as for its script's trap, ends then, leaving the server half of the time.
func (s *Stop) HalfwayToKill() time.Time {
	if killAt := s.firstTimeout().deadline(); !killAt.IsZero() {
		return s.stageBegan.Add(killAt.Sub(s.stageBegan) / 2)
	}
	return time.Time{}
}

// killState is the state of the stage Killing.
type killState struct {
	began       time.Time
	why         string // which timeout or setting led to the killing, in words
	firstVictim string // the first process that had to be killed, and why
	// harmless means that the killed processes all ignored SIGTERM, so killing them does not make the program count as failed.
	harmless bool
}

// KilledDetail says what had to be killed and why, for the message on how the program ended. It is empty if nothing was killed.
func (s *Stop) KilledDetail() string { return s.kill.firstVictim }

// WasKilled reports whether candor has sent SIGKILL to pid, or has begun to kill all of the program's processes.
func (s *Stop) WasKilled(pid model.PID) bool {
	return s.recipient(pid).killed || !s.kill.began.IsZero()
}

func (s *Stop) beginKilling(why string) {
	preStopRuns := s.stage == PreStop
	s.stage, s.kill, s.snapshotOutdated = Killing, killState{began: s.host.Now(), why: why}, true
	if !s.stoppingLeftovers() {
		if s.processes.CommandPID != 0 {
			s.host.Send(-s.processes.Group, syscall.SIGKILL)
		}
		s.killProcess(s.processes.Tracked(), s.plan.Program)
	}
	if preStopRuns {
		s.killPreStop()
	}
}

// killTermIgnorers kills the program's remaining processes, which all ignore SIGTERM. They are killed together,
// because processes that keep forking would outrun a kill of one at a time.
func (s *Stop) killTermIgnorers(tree []model.Process) {
	s.stage, s.kill = Killing, killState{began: s.host.Now(), why: "ignoring TERM (--leftover-timeout)", harmless: true}
	s.host.Log(model.Warn, "sending KILL to all that is left, such as %s (pid %d), which ignores TERM (--leftover-timeout)",
		tree[0].Name, tree[0].PID)
	s.killTree(tree)
}

// killTree kills the process groups first, because a process cannot escape its group's signal by forking.
func (s *Stop) killTree(tree []model.Process) {
	var groups []model.PID
	for _, p := range tree {
		if p.Group > 1 && !slices.Contains(groups, p.Group) && !s.host.IsOtherProgramsGroup(p.Group) {
			groups = append(groups, p.Group)
			s.host.Send(-p.Group, syscall.SIGKILL)
		}
	}
	for _, p := range tree {
		if !p.Zombie {
			s.killProcess(p.PID, p.Name)
		}
	}
}

func (s *Stop) killProcess(pid model.PID, name string) {
	s.recipient(pid).killed = true
	s.host.Send(pid, syscall.SIGKILL)
	if s.kill.firstVictim == "" && !s.kill.harmless {
		s.kill.firstVictim = name + ", " + s.kill.why
		s.host.Log(model.Warn, "sending KILL to %s", s.kill.firstVictim)
	}
}

func (s *Stop) abandonAt() time.Time { return s.kill.began.Add(abandonTimeout) }

func (s *Stop) advanceKilling() {
	if !s.reached(s.abandonAt()) {
		return
	}
	if s.leftovers.emptySnapshots > 0 {
		s.stage = Finished // The last scan of /proc showed no process. A second scan should confirm that, but has not come in time.
		return
	}
	s.stage, s.kill.firstVictim = Abandoned, cmp.Or(s.kill.firstVictim, "what was left, "+s.kill.why)
	s.host.Log(model.Error, "processes of %s are still there %s after KILL, stuck on a disk or not candor's to signal; giving up on them",
		s.plan.Program, text.Duration(abandonTimeout))
}
