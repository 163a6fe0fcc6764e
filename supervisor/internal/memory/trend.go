package memory

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
)

const (
	// fastestLeak, in bytes a second, is twice the rate at which one thread can get memory from the kernel.
	// The wait between readings assumes this rate, so a real leak uses at most half of the headroom meanwhile.
	fastestLeak = 2e9

	// minInterval and maxInterval bound the time between two readings.
	minInterval, maxInterval = 50 * time.Millisecond, 2 * time.Second
	// minFlatTime is how long memory has to be flat before it counts as no longer growing.
	minFlatTime = 2 * time.Second
)

// trend turns readings, which have only a time and sizes, into samples, which also say how fast memory has grown.
// A change of less than a step (1% of the limit) is ignored. The rate is measured over the last stride (10% of the limit) of growth.
type trend struct {
	sample        model.MemorySample // the reading at the last change of a step or more, with its rate of growth
	latestReading model.MemorySample
	// beforeRises holds the points from which growth can be measured, lowest first: the reading just before each rise of a step.
	// A reading is dropped once memory has fallen back to it. They lie about a step apart, so there are about a hundred at most.
	beforeRises []model.MemorySample
}

// add takes the next reading, and reports whether it has changed the sample.
func (t *trend) add(reading model.MemorySample) (changed bool) {
	before, last := t.latestReading, t.sample
	t.latestReading = reading
	switch {
	case last.At.IsZero() || reading.Limit != last.Limit:
		t.sample, t.beforeRises = reading, nil
	case reading.Used >= last.Used+reading.MinChange():
		t.beforeRises = append(t.below(before.Used), before)
		start := t.startOfStride()
		t.sample = reading
		t.sample.Grew, t.sample.Over = reading.Used-start.Used, reading.At.Sub(start.At)
	case reading.Used+reading.MinChange() <= last.Used:
		t.sample = reading
	case last.Grew > 0 && reading.At.Sub(last.At) > max(minFlatTime, last.Over):
		// Growth has ended. A slow leak takes long over each step, so memory must stay flat for as long as the measured growth took.
		t.sample.Grew, t.sample.Over = 0, 0
	default:
		return false
	}
	return true
}

// below returns those of beforeRises that lie a step or more below used.
func (t *trend) below(used uint64) []model.MemorySample {
	return slices.DeleteFunc(t.beforeRises, func(past model.MemorySample) bool { return past.Used+past.MinChange() > used })
}

// startOfStride returns the latest reading that is a stride below the present one, or else the lowest.
func (t *trend) startOfStride() model.MemorySample {
	for _, past := range slices.Backward(t.beforeRises) {
		if past.Used+past.GrowthForRate() <= t.latestReading.Used {
			return past
		}
	}
	return t.beforeRises[0]
}

// interval returns how long to wait for the next reading: as long as the fastest leak would
// need to reach the limit, or longer (up to idle) if memory has been flat for a while.
func (t *trend) interval(idle time.Duration) time.Duration {
	// A burst is likeliest soon after a change, so the wait grows slowly: it is 1/25 of the time for which memory has been flat.
	const flatTimeDivisor = 25
	untilFull := time.Duration(min(float64(t.latestReading.Headroom())/fastestLeak, maxInterval.Seconds()) * float64(time.Second))
	flatFor := t.latestReading.At.Sub(t.sample.At)
	return max(minInterval, untilFull, min(flatFor/flatTimeDivisor, idle))
}
