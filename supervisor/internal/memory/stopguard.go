package memory

import "github.com/candor-init/candor/internal/model"

const (
	// flatRise is the rise between two readings, in percentage points of the limit, below which memory counts as flat.
	flatRise = 0.25
	// allocationReadings is how many consecutive readings a single large allocation may span. A longer rise is a leak.
	allocationReadings = 3
	// Memory counts as growing once it exceeds stopGuard.plateau (or else stopGuard.threshold) by a margin: marginShare of the way from there
	// to 100%, but at most maxMargin percentage points. A smaller rise may be normal fluctuation, or a cache that is filling.
	marginShare, maxMargin = 0.4, 4.0
)

// stopGuard decides when --stop-at-memory stops the database, to forestall an OOM kill: when memory is above the threshold and
// still growing. Its figures are percentages of the cgroup's memory limit.
type stopGuard struct {
	threshold float64 // the value of --stop-at-memory; 0 is off

	previousPercent        float64            // the percentage at the last reading
	readingsAboveThreshold int                // how many readings in a row were above the threshold, under the present limit
	plateau                float64            // where memory was first flat above the threshold, or last caused a stop; else zero
	base                   model.MemorySample // where growth starts: the first flat reading above the threshold, else the first above it
}

func (g *stopGuard) aboveThreshold(reading model.MemorySample) bool {
	return g.threshold > 0 && reading.Limit > 0 && reading.Percent() > g.threshold
}

// shouldStop takes the next reading, and reports whether to stop. A server that
// is still starting may be allocating its memory in advance, and is left alone.
func (g *stopGuard) shouldStop(reading model.MemorySample, started bool) bool {
	if !started || !g.aboveThreshold(reading) {
		*g = stopGuard{threshold: g.threshold}
		return false
	}
	if reading.Limit != g.base.Limit {
		// Start afresh at the first reading above the threshold, and after a change of limit, which moves every percentage.
		g.previousPercent, g.readingsAboveThreshold, g.plateau, g.base = 0, 0, 0, reading
	}
	now := reading.Percent()
	if g.plateau == 0 && now-g.previousPercent < flatRise {
		g.plateau, g.base = now, reading
	}
	g.previousPercent = now
	g.readingsAboveThreshold++
	from := max(g.threshold, g.plateau)
	margin := min(marginShare*max(0, 100-from), maxMargin)
	if g.readingsAboveThreshold <= allocationReadings || now <= from+margin {
		return false
	}
	g.plateau = now // Return true again only after further growth. Memory may stay high, as when no program was running to be stopped.
	return true
}
