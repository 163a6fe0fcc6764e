package stop

import (
	"time"

	"github.com/candor-init/candor/internal/process"
)

// EndSetupWait moves a stop on from the stage AwaitingSetup, however the set-up went.
func (s *Stop) EndSetupWait() {
	if s.stage == AwaitingSetup {
		s.beginPreStop()
	}
}

// SetupDeadline is when a set-up has had its half of the time before KILL, which leaves the
// other half to the server. It is the zero time for a stop that has no limit.
func (s *Stop) SetupDeadline() time.Time {
	killAt := s.firstLimit().at()
	if killAt.IsZero() {
		return killAt
	}
	return s.began.Add(killAt.Sub(s.began) / 2)
}

// AwaitSetupAgain takes back a stop that went ahead just before a set-up began. Only its deadlines are kept.
func (s *Stop) AwaitSetupAgain() {
	if s.stage == PreStop {
		s.world.KillHook()
	}
	if s.stage < Killing {
		s.release()
		*s = Stop{
			plan: s.plan, processes: s.processes, world: s.world, began: s.began, limits: s.limits,
			stage: AwaitingSetup, recipients: map[process.PID]*recipient{},
		}
	}
}
