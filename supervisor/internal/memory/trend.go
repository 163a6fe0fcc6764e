package memory

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
)

const (
	// fastestLeak, in bytes a second, is twice what one thread can take from the kernel,
	// so the next reading comes at most halfway to the limit.
	fastestLeak = 2e9

	// minInterval and maxInterval bound the time between two readings.
	minInterval, maxInterval = 50 * time.Millisecond, 2 * time.Second
	// minFlatTime is how long memory has to be flat before it counts as no longer growing.
	minFlatTime = 2 * time.Second
)

// trend turns readings, which have only a time and sizes, into samples, which also say how fast memory has grown. A change of less than a
// step (MemorySample.Step) is ignored. Growth is measured over a stride (MemorySample.Stride), which is several steps.
type trend struct {
	sample  model.MemorySample // the last significant change
	reading model.MemorySample // the latest reading
	// climb is the reading before each step up that has not been undone, lowest first.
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
	case last.Grew > 0 && reading.At.Sub(last.At) > max(minFlatTime, last.Over):
		// A slow leak is slow to take its next step, so the wait is at least as long as the last growth took.
		t.sample.Grew, t.sample.Over = 0, 0
	default:
		return false
	}
	return true
}

// below returns the part of the climb that still lies a step or more below used.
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

// interval returns how long to wait for the next reading: as long as the fastest leak would
// need to reach the limit, or longer (up to idle) if memory has been flat for a while.
func (t *trend) interval(idle time.Duration) time.Duration {
	// Bursts tend to follow other changes, so the interval is only this fraction of the time for which memory has been flat.
	const flatTimeDivisor = 25
	untilFull := time.Duration(min(float64(t.reading.Headroom())/fastestLeak, maxInterval.Seconds()) * float64(time.Second))
	flatFor := t.reading.At.Sub(t.sample.At)
	return max(minInterval, untilFull, min(flatFor/flatTimeDivisor, idle))
}
