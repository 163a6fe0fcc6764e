package background

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// runUntilRings is the owner's loop, and returns how often it woke.
func runUntilRings(c *PauseAwareClock) (beats int) {
	for {
		<-c.Ticks()
		beats++
		if c.Expired() {
			return beats
		}
	}
}

func TestWithoutAPauseTheAlarmIsOnTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c PauseAwareClock
		start := c.Now()
		c.SetDeadline(start.Add(time.Minute))
		require.Less(t, runUntilRings(&c), 100)
		require.Equal(t, time.Minute, time.Since(start))
		require.Zero(t, c.TotalPaused())
	})
}

// An owner that sleeps through its beats is what a frozen process looks like.
func TestAPauseDoesNotCount(t *testing.T) {
	for _, paused := range []time.Duration{8 * time.Second, 10 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			var c PauseAwareClock
			start := c.Now()
			c.SetDeadline(start.Add(10 * time.Second))
			time.Sleep(paused)
			resumed := time.Now()
			require.WithinDuration(t, resumed, c.WallTime(c.Now()), 0)
			require.WithinDuration(t, start, c.WallTime(start), 0)
			runUntilRings(&c)
			require.InDelta(t, 9*time.Second, time.Since(resumed), float64(time.Millisecond), "all but one beat is left")
		})
	}
}

func TestAPauseBetweenAReadingAndItsAlarmDoesNotCount(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c PauseAwareClock
		deadline := c.Now().Add(10 * time.Second)
		time.Sleep(time.Hour)
		c.SetDeadline(deadline)
		<-c.Ticks()
		require.False(t, c.Expired())
	})
}

func TestAnIdleClockNeverWakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c PauseAwareClock
		c.SetDeadline(c.Now().Add(time.Second))
		c.SetDeadline(time.Time{})
		select {
		case <-c.Ticks():
			t.Fatal("it woke")
		case <-time.After(24 * time.Hour):
		}
		require.WithinDuration(t, time.Now(), c.Now(), 0)
	})
}

func TestAStarvedClockStillReachesItsAlarm(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c PauseAwareClock
		last := c.Now()
		c.SetDeadline(last.Add(time.Hour))
		for beats := 0; !c.Expired(); beats++ {
			require.Less(t, beats, 4000)
			time.Sleep(time.Minute)
			require.True(t, c.Now().After(last))
			last = c.Now()
		}
		require.Len(t, c.pauses, maxPauses)
	})
}
