package stop

import (
	"time"
)

// OwnTimeout bounds a stop that has no orchestrator's timer behind it.
const OwnTimeout = 5 * time.Minute

// limit is a time at which a stop turns to KILL. The zero limit never comes.
type limit struct {
	from    time.Time
	timeout time.Duration
	flag    string // that sets it
}

func (l limit) at() time.Time { return l.from.Add(l.timeout) }

// KillAfter adds a deadline for the whole stop. A timeout of 0 is none.
func (s *Stop) KillAfter(from time.Time, timeout time.Duration) {
	if timeout > 0 {
		s.limits = append(s.limits, limit{from, timeout, "--stop-timeout"})
	}
}

func (s *Stop) firstLimit() (first limit) {
	if s.plan.Origin == Itself && len(s.processes.Servers) == 0 {
		first = limit{s.drain.since, s.plan.LeftoverTimeout, "--leftover-timeout"}
	}
	for _, l := range s.limits {
		if first.flag == "" || l.at().Before(first.at()) {
			first = l
		}
	}
	return first
}

// Halfway is when half of the time before KILL has passed, or the zero time for a stop that has no limit.
// Whatever holds back the server's signal ends then, so that the server has the other half.
func (s *Stop) Halfway() time.Time {
	if killAt := s.firstLimit().at(); !killAt.IsZero() {
		return s.stageAt.Add(killAt.Sub(s.stageAt) / 2)
	}
	return time.Time{}
}
