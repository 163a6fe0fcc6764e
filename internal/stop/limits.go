package stop

import (
	"cmp"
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
	switch {
	case s.plan.Origin != Itself:
	case s.serverGoesFirst():
		// Its wrapper has died, but a database needs its time to flush all the same.
		first = limit{s.began, cmp.Or(s.plan.Timeout, OwnTimeout), "--stop-timeout"}
	default:
		first = limit{s.drain.since, s.plan.LeftoverTimeout, "--leftover-timeout"}
	}
	for _, l := range s.limits {
		if first.flag == "" || l.at().Before(first.at()) {
			first = l
		}
	}
	return first
}
