package model

import "time"

// The code that decides when to start and stop programs (supervisor/internal/machine) is passed the current time, and uses no clock or
// timer. It keeps its timeouts as deadlines, with the helpers in this file. For all of them, the zero time is a deadline that never
// comes.

// Reached reports whether a deadline has come.
func Reached(now, deadline time.Time) bool { return !deadline.IsZero() && !deadline.After(now) }

// Deadline returns when a timeout that began at start runs out. A timeout of 0 never runs out, and gives the zero time.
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
