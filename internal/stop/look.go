package stop

import (
	"time"

	"github.com/candor-init/candor/internal/process"
)

// The kernel tells of an exec or an adoption only when asked, so a stop polls /proc.
const (
	fastPoll = 25 * time.Millisecond
	slowPoll = 200 * time.Millisecond
)

// SurveyInterval says how old the last survey may become before the stop needs another, if it needs any.
func (s *Stop) SurveyInterval() (interval time.Duration, needed bool) {
	switch {
	case s.stage != Signalling && s.stage != Killing:
		return 0, false
	case s.stage == Signalling && !s.draining():
		return s.mainSurveyInterval()
	case s.lookOutdated, s.drain.emptySurveys > 0:
		return 0, true
	case s.stage == Killing:
		return fastPoll, true
	case s.drain.seemsUnreachable:
		return 0, true
	}
	return s.intervalSince(s.drain.since), true
}

// intervalSince polls quickly for a second after something has happened, and then spares the database's CPU quota.
func (s *Stop) intervalSince(t time.Time) time.Duration {
	if s.world.Now().Sub(t) < time.Second {
		return fastPoll
	}
	return slowPoll
}

// SurveyAsked says that a survey has been asked for, whose answer will show the tree as it is from now on.
func (s *Stop) SurveyAsked() { s.lookOutdated = false }

// Look acts on the run's processes as a survey saw them, parents first.
func (s *Stop) Look(tree []process.Info) {
	if s.lookOutdated || s.stage <= PreStop || s.Over() {
		return
	}
	s.noteGroupMembers(tree)
	s.noteKin(tree)
	s.looked = true
	switch {
	case s.draining() && len(tree) == 0:
		// One survey can miss a process that forks and exits while /proc is being read.
		s.drain.emptySurveys++
		if s.drain.emptySurveys >= 2 {
			s.stage = Finished
		}
		return
	case s.stage == Killing:
		s.killTree(tree)
	case s.step == 0:
	case s.draining():
		s.stopLeftovers(tree)
	default:
		s.lookAtMain(tree)
	}
	s.drain.emptySurveys = 0
	s.prune(tree)
}
