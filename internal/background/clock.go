package background

import (
	"context"
	"slices"
	"time"
)

const (
	// maxLateness is how late a timer tick can be on a busy or throttled machine. A later tick is taken to mean that the container was paused.
	maxLateness = 250 * time.Millisecond
	// The tick interval is a tenth of the time to the deadline, within these bounds. A pause is noticed only from the next tick on.
	minTickInterval, maxTickInterval = 50 * time.Millisecond, time.Second
	// maxPauses is how many pauses are remembered. WallTime is wrong for a time before the oldest of them.
	maxPauses = 1000
)

// PauseAwareClock is a clock that stands still while the container is paused, so that a pause does not count against a timeout.
// It has one deadline. One goroutine owns it, and the zero value is ready for use.
//
// The kernel's clocks run on through a `docker pause` or a SIGSTOP, and nothing tells a process that it was frozen.
// The process can only see that a timer fires far too late. So while a deadline is set, the clock ticks, and
// subtracts the lateness of such ticks from its time. With no deadline it does not tick, and so costs nothing.
type PauseAwareClock struct {
	lastNow  time.Time // the latest result of Now
	deadline time.Time // in this clock's time, which is wall time minus pauses
	tickDue  time.Time // when the timer should next fire, in wall time
	timer    *time.Timer
	pauses   []pause
}

type pause struct {
	start       time.Time     // in the clock's time
	totalPaused time.Duration // the length of this pause and all earlier ones
}

// Now returns the wall time minus the pauses that have been noticed. It never goes backward.
func (c *PauseAwareClock) Now() time.Time {
	now := time.Now()
	if !c.tickDue.IsZero() && now.After(c.tickDue) {
		if late := now.Sub(c.tickDue); late > maxLateness {
			// The clock advances 1 ns during the pause, so that WallTime can tell a time before the pause from one after it.
			next := pause{start: c.tickDue.Add(-c.TotalPaused()), totalPaused: c.TotalPaused() + late - time.Nanosecond}
			c.pauses = append(c.pauses[max(0, len(c.pauses)+1-maxPauses):], next)
		}
		c.tickDue = now
	}
	c.lastNow = now.Add(-c.TotalPaused())
	return c.lastNow
}

// TotalPaused returns the total length of the pauses that have been noticed.
func (c *PauseAwareClock) TotalPaused() time.Duration {
	if len(c.pauses) == 0 {
		return 0
	}
	return c.pauses[len(c.pauses)-1].totalPaused
}

// WallTime converts a time of this clock to wall time, which is the time to show to people.
func (c *PauseAwareClock) WallTime(t time.Time) time.Time {
	for _, p := range slices.Backward(c.pauses) {
		if t.After(p.start) {
			return t.Add(p.totalPaused)
		}
	}
	return t
}

// SetDeadline sets the deadline, in this clock's time. The zero time clears it.
// The first tick is timed from the last result of Now, on which the caller based the deadline, so a pause since then is noticed.
func (c *PauseAwareClock) SetDeadline(deadline time.Time) {
	switch {
	case deadline.IsZero():
		c.deadline, c.tickDue = time.Time{}, time.Time{}
		if c.timer != nil {
			c.timer.Stop()
		}
	case !deadline.Equal(c.deadline):
		c.deadline = deadline
		c.scheduleTick()
	}
}

// Ticks returns the channel of the clock's ticks. After each tick, the owner must call Expired.
func (c *PauseAwareClock) Ticks() <-chan time.Time {
	if c.timer == nil {
		return nil
	}
	return c.timer.C
}

// Expired reports whether the deadline has passed. If it has, the caller must call SetDeadline next.
// If it has not, Expired schedules the next tick.
func (c *PauseAwareClock) Expired() bool {
	if c.Now().Before(c.deadline) {
		c.scheduleTick()
		return false
	}
	c.deadline = time.Time{}
	return true
}

func (c *PauseAwareClock) scheduleTick() {
	left := max(0, c.deadline.Sub(c.lastNow))
	interval := min(left, maxTickInterval, max(minTickInterval, left/10))
	c.tickDue = c.lastNow.Add(c.TotalPaused() + interval)
	if c.timer == nil {
		c.timer = time.NewTimer(maxTickInterval)
	}
	c.timer.Reset(time.Until(c.tickDue))
}

// ReceiveBeforeDeadline receives from a channel, unless the clock's deadline passes or ctx is done first. It clears the deadline.
func ReceiveBeforeDeadline[T any](ctx context.Context, clock *PauseAwareClock, from <-chan T) (value T, received bool) {
	defer clock.SetDeadline(time.Time{})
	for {
		select {
		case value = <-from:
			return value, true
		case <-ctx.Done():
			return value, false
		case <-clock.Ticks():
			if clock.Expired() {
				return value, false
			}
		}
	}
}
