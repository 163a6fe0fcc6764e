package memory

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
)

const (
	// fastestLeak, in bytes a second, is twice what one thread can take from the kernel, so a reading falls halfway.
	fastestLeak = 2e9

	shortestPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	// leastPatience is how long memory has to stand still before it has stopped growing.
	leastPatience = 2 * time.Second
)

// trend turns readings into samples with their growth. A reading is a Sample with only the time and the sizes.
type trend struct {
	sample  model.MemorySample // the last that was news
	reading model.MemorySample // the latest
	// climb holds the reading before each step up that has not been undone, lowest first.
	// Its readings lie about a step apart, so there are about a hundred at most.
	climb []model.MemorySample
}

// add takes the next reading, and reports whether it has changed the sample.
func (t *trend) add(reading model.MemorySample) (changed bool) {
	before, last := t.reading, t.sample
	t.reading = reading
	switch {
	case last.At.IsZero() || reading.Limit != last.Limit:
		t.sample, t.climb = reading, nil
	case reading.Used >= last.Used+reading.Step():
		t.climb = append(t.below(before.Used), before)
		start := t.startOfStride()
		t.sample = reading
		t.sample.Grew, t.sample.Over = reading.Used-start.Used, reading.At.Sub(start.At)
	case reading.Used+reading.Step() <= last.Used:
		t.sample = reading
	case last.Grew > 0 && reading.At.Sub(last.At) > max(leastPatience, last.Over):
		// A slow leak is slow to take its next step, so the patience is that of its own pace.
		t.sample.Grew, t.sample.Over = 0, 0
	default:
		return false
	}
	return true
}

// below returns the part of the climb that still lies a step or more under that figure.
func (t *trend) below(used uint64) []model.MemorySample {
	return slices.DeleteFunc(t.climb, func(past model.MemorySample) bool { return past.Used+past.Step() > used })
}

// startOfStride returns the latest reading that is a stride below the present one, or else the lowest.
func (t *trend) startOfStride() model.MemorySample {
	for _, past := range slices.Backward(t.climb) {
		if past.Used+past.Stride() <= t.reading.Used {
			return past
		}
	}
	return t.climb[0]
}

// pause is how long to wait for the next reading: as long as the fastest leak would
// need to reach the limit, or longer if the figure has been flat for a while.
func (t *trend) pause(resting time.Duration) time.Duration {
	// Bursts tend to follow other changes, so the pause grows slowly.
	const backOff = 25
	untilFull := time.Duration(min(float64(t.reading.Headroom())/fastestLeak, longestPause.Seconds()) * float64(time.Second))
	flatFor := t.reading.At.Sub(t.sample.At)
	return max(shortestPause, untilFull, min(flatFor/backOff, resting))
}
