package stop

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// killPatience is how long a process may outlast KILL before candor gives up, so that a stop always ends.
const killPatience = 10 * time.Second

// kill is the data of the stage Killing.
type kill struct {
	since time.Time
	why   string
	// first names the first process that had to be killed, with why.
	first string
	// harmless means that no signal could have stopped what is killed, so the ending keeps its reason.
	harmless bool
}

// Killed says what had to be killed and why, which the ending has to admit. It is empty if nothing was.
func (s *Stop) Killed() string { return s.kill.first }

func (s *Stop) beginKilling(why string) {
	hookRuns := s.stage == PreStop
	s.stage, s.kill, s.surveyOutdated = Killing, kill{since: s.world.Now(), why: why}, true
	if !s.draining() {
		if s.processes.Command != 0 {
			s.world.Send(-s.processes.Group, syscall.SIGKILL)
		}
		s.killProcess(s.processes.Main(), s.plan.Program)
	}
	if hookRuns {
		s.killHook()
	}
}

// killDeaf kills the whole tree at once, because processes that keep forking would never all be gone one by one.
func (s *Stop) killDeaf(tree []model.Process) {
	s.stage, s.kill = Killing, kill{since: s.world.Now(), why: "ignoring TERM (--leftover-timeout)", harmless: true}
	s.world.Log(model.Warn, "sending KILL to all that is left, such as %s (pid %d), which ignores TERM (--leftover-timeout)", tree[0].Name, tree[0].PID)
	s.killTree(tree)
}

func (s *Stop) killTree(tree []model.Process) {
	// A group's signal cannot be outrun by forking.
	var groups []model.PID
	for _, p := range tree {
		if p.Group > 1 && !slices.Contains(groups, p.Group) && !s.world.LedByAnother(p.Group) {
			groups = append(groups, p.Group)
			s.world.Send(-p.Group, syscall.SIGKILL)
		}
	}
	for _, p := range tree {
		if alive(p) {
			s.killProcess(p.PID, p.Name)
		}
	}
}

func (s *Stop) killProcess(pid model.PID, name string) {
	s.recipient(pid).killed = true
	s.world.Send(pid, syscall.SIGKILL)
	if s.kill.first == "" && !s.kill.harmless {
		s.kill.first = name + ", " + s.kill.why
		s.world.Log(model.Warn, "sending KILL to %s", s.kill.first)
	}
}

func (s *Stop) abandonAt() time.Time { return s.kill.since.Add(killPatience) }

func (s *Stop) advanceKilling() {
	if !s.reached(s.abandonAt()) {
		return
	}
	if s.drain.emptySurveys > 0 {
		s.stage = Finished // Only a slow /proc has kept that from being confirmed.
		return
	}
	s.stage, s.kill.first = Abandoned, cmp.Or(s.kill.first, "what was left, "+s.kill.why)
	s.world.Log(model.Error, "processes of %s are still there %s after KILL, stuck on a disk or not candor's to signal; giving up on them",
		s.plan.Program, text.Duration(killPatience))
}
