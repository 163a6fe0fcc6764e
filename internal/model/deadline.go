package model

import "time"

// The state machine is told the time and never reads it, so it keeps deadlines and not timers.
// Throughout, the zero time is a deadline that never comes.

// Reached reports whether a deadline has come.
func Reached(now, deadline time.Time) bool { return !deadline.IsZero() && !deadline.After(now) }

// Deadline returns when a timeout that began at start runs out: never, if it is 0.
func Deadline(start time.Time, timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return start.Add(timeout)
}

// NextDeadline keeps in Earliest the first deadline after Now, of all those given to Add.
type NextDeadline struct{ Now, Earliest time.Time }

func (n *NextDeadline) Add(deadlines ...time.Time) {
	for _, t := range deadlines {
		if t.After(n.Now) && (n.Earliest.IsZero() || t.Before(n.Earliest)) {
			n.Earliest = t
		}
	}
}
