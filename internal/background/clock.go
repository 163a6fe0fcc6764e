package background

import (
	"context"
	"slices"
	"time"
)

const (
	// tolerance is the lateness that a busy or throttled machine explains.
	tolerance = 250 * time.Millisecond
	// Up to one beat of each pause goes unnoticed. A beat is a tenth of the time left, within these bounds.
	shortestBeat, longestBeat = 50 * time.Millisecond, time.Second
	// mostGaps bounds the memory. Beyond it, Wall is wrong for the oldest times.
	mostGaps = 1000
)

// Clock is a clock with one alarm. One goroutine owns it, and the zero Clock is ready for use.
type Clock struct {
	last     time.Time // the latest reading
	alarm    time.Time // by this clock
	expected time.Time // by the wall clock, of the next beat
	timer    *time.Timer
	gaps     []gap
}

// gap says that after this clock read at, it was behind the wall clock by that much in all.
type gap struct {
	at     time.Time
	behind time.Duration
}

// Now returns the time, less the pauses that have been noticed. It never goes back.
func (c *Clock) Now() time.Time {
	now := time.Now()
	if !c.expected.IsZero() && now.After(c.expected) {
		if late := now.Sub(c.expected); late > tolerance {
			// A nanosecond passes, so that Wall can tell the readings before the gap from those after it.
			next := gap{at: c.expected.Add(-c.Paused()), behind: c.Paused() + late - time.Nanosecond}
			c.gaps = append(c.gaps[max(0, len(c.gaps)+1-mostGaps):], next)
		}
		c.expected = now
	}
	c.last = now.Add(-c.Paused())
	return c.last
}

// Paused returns the time that has been left out so far.
func (c *Clock) Paused() time.Duration {
	if len(c.gaps) == 0 {
		return 0
	}
	return c.gaps[len(c.gaps)-1].behind
}

// Wall returns what the wall clock showed when this one showed t. That is the time to tell people.
func (c *Clock) Wall(t time.Time) time.Time {
	for _, g := range slices.Backward(c.gaps) {
		if t.After(g.at) {
			return t.Add(g.behind)
		}
	}
	return t
}

// SetAlarm moves the alarm to a time by this clock. The zero time turns it off. The watch for
// pauses begins at the last call of Now, since that is the reading which the time was worked out from.
func (c *Clock) SetAlarm(at time.Time) {
	switch {
	case at.IsZero():
		c.alarm, c.expected = time.Time{}, time.Time{}
		if c.timer != nil {
			c.timer.Stop()
		}
	case !at.Equal(c.alarm):
		c.alarm = at
		c.scheduleBeat()
	}
}

// Beats returns the channel to wait on. After each beat, the owner must call Rings.
func (c *Clock) Beats() <-chan time.Time {
	if c.timer == nil {
		return nil
	}
	return c.timer.C
}

// Rings reports whether the alarm's time has come. If so, the owner must call SetAlarm next.
func (c *Clock) Rings() bool {
	if c.Now().Before(c.alarm) {
		c.scheduleBeat()
		return false
	}
	c.alarm = time.Time{}
	return true
}

func (c *Clock) scheduleBeat() {
	left := max(0, c.alarm.Sub(c.last))
	beat := min(left, longestBeat, max(shortestBeat, left/10))
	c.expected = c.last.Add(c.Paused() + beat)
	if c.timer == nil {
		c.timer = time.NewTimer(longestBeat)
	}
	c.timer.Reset(time.Until(c.expected))
}

// AwaitUnpaused receives from a channel, unless the clock's alarm rings or ctx ends first. It leaves the alarm off.
func AwaitUnpaused[T any](ctx context.Context, clock *Clock, from <-chan T) (value T, received bool) {
	defer clock.SetAlarm(time.Time{})
	for {
		select {
		case value = <-from:
			return value, true
		case <-ctx.Done():
			return value, false
		case <-clock.Beats():
			if clock.Rings() {
				return value, false
			}
		}
	}
}

// OLD PACKAGE COMMENT, to be folded in:
// Package pause keeps the time for which a container was paused out of its timeouts.
//
// The kernel's clocks run on through a docker pause or a SIGSTOP, and nothing tells
// a process that it was frozen. What it can see is a timer that fires far too late.
// So while an alarm is set, a Clock beats, and leaves out the lateness of each beat.
// With no alarm there is no timeout to protect, and it never wakes.
