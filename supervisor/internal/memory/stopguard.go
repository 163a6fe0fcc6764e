package memory

import "github.com/candor-init/candor/internal/model"

const (
	// flatRise is the rise between two readings, in percentage points of the limit, below which memory counts as flat.
	flatRise = 0.25
	// allocationReadings is how many consecutive readings a single large allocation may span. A longer rise is a leak.
	allocationReadings = 3
	// Memory counts as growing once it is above its plateau by marginShare of the room that was left, or by maxMargin
	// percentage points if that is less. A smaller rise may be normal fluctuation, or a cache that is filling.
	marginShare, maxMargin = 0.4, 4.0
)

// stopGuard decides when --stop-at-memory applies: when memory is above the threshold and still growing.
// Its figures are percentages of the limit.
type stopGuard struct {
	threshold float64 // the value of --stop-at-memory; 0 is off

	previous float64            // the last reading
	readings int                // the number of readings since memory passed the threshold, or since the limit changed
	plateau  float64            // where memory was first flat above the threshold; zero until then
	base     model.MemorySample // the reading at the plateau or, until there is one, the first above the threshold
}

func (g *stopGuard) above(reading model.MemorySample) bool {
	return g.threshold > 0 && reading.Limit > 0 && reading.Percent() > g.threshold
}

// shouldStop takes the next reading, and reports whether to stop. A server that
// is still starting may be allocating its memory in advance, and is left alone.
func (g *stopGuard) shouldStop(reading model.MemorySample, started bool) bool {
	if !started || !g.above(reading) {
		*g = stopGuard{threshold: g.threshold}
		return false
	}
	if reading.Limit != g.base.Limit {
		// This is the first reading, or the first after a resize, which moves every percentage without any growth.
		g.previous, g.readings, g.plateau, g.base = 0, 0, 0, reading
	}
	now := reading.Percent()
	if g.plateau == 0 && now-g.previous < flatRise {
		g.plateau, g.base = now, reading
	}
	g.previous = now
	g.readings++
	from := max(g.threshold, g.plateau)
	margin := min(marginShare*max(0, 100-from), maxMargin)
	if g.readings <= allocationReadings || now <= from+margin {
		return false
	}
	g.plateau = now // Further growth asks for another stop, in case this stop came at a moment when nothing was running.
	return true
}
