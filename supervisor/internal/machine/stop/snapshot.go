package stop

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// The kernel tells of an exec or an adoption only when asked, so a stop polls /proc:
// quickly for a second after something has happened, and then so as to spare the database's CPU quota.
const (
	fastPoll = 25 * time.Millisecond
	slowPoll = 200 * time.Millisecond
)

// SurveyInterval says how old the last survey may become before the stop needs another, if it needs any.
func (s *Stop) SurveyInterval() (interval time.Duration, needed bool) {
	switch {
	case s.stage != Signalling && s.stage != Killing:
		return 0, false
	case s.surveyOutdated, s.drain.emptySurveys > 0, s.drain.allDeaf && s.stage == Signalling:
		return 0, true
	}
	needed = s.stage == Killing || s.draining() || s.mayOweMain()
	if s.stage == Killing || min(s.since(s.stepAt), s.since(s.drain.since)) < time.Second {
		return fastPoll, needed
	}
	return slowPoll, needed
}

// SurveyAsked says that a survey has been asked for, whose answer will show the tree as it is from now on.
func (s *Stop) SurveyAsked() { s.surveyOutdated = false }

// Look acts on a survey of the run's processes.
func (s *Stop) Look(seen model.Snapshot) {
	if s.surveyOutdated && !seen.NoProc || s.stage <= PreStop || s.Over() || s.step == 0 && s.stage != Killing {
		return
	}
	// There is no point in waiting for what candor may not signal, such as the orphan of a `docker exec -u root`.
	seen.Processes = slices.DeleteFunc(slices.Clone(seen.Processes), func(p model.Process) bool { return p.Unsignalable && s.processes.Main() == 0 })
	tree := seen.Processes
	s.note(tree)
	if _, lives := find(tree, s.turn.wrapper); s.turn.wrapper != 0 && !lives && !seen.NoProc && s.turn.endedAt.IsZero() {
		s.turn.endedAt = s.world.Now()
	}
	switch {
	case !s.draining() && s.stage == Signalling:
		s.stopMain(seen)
	case seen.TimedOut:
		s.stopGroup()
	case s.draining() && len(tree) == 0:
		// One survey can miss a process that forks and exits while /proc is being read.
		s.drain.emptySurveys++
		if s.drain.emptySurveys >= 2 {
			s.stage = Finished
		}
		return
	case s.stage == Killing:
		s.killTree(tree)
	default:
		s.stopLeftovers(tree)
	}
	s.drain.emptySurveys = 0
}

// stopGroup lets the process group stand for the leftovers while /proc hangs.
func (s *Stop) stopGroup() {
	s.drain.allDeaf = false
	switch {
	case s.processes.Group == 0:
		s.stage = Finished // These processes belong to no program, so there is no group to go by.
	case s.stage == Killing:
		s.killProcess(-s.processes.Group, "its process group")
	case s.group.step < s.step && !s.drain.signalled:
		s.signalGroup()
	}
}

func alive(p model.Process) bool { return !p.Zombie }

func find(tree []model.Process, pid model.PID) (model.Process, bool) {
	if i := slices.IndexFunc(tree, func(p model.Process) bool { return p.PID == pid && alive(p) }); i >= 0 {
		return tree[i], true
	}
	return model.Process{}, false
}
