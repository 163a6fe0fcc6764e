package memory

import "github.com/candor-init/candor/internal/model"

const (
	// Memory stands still if it rises by less than this many points of the limit from one reading to the next.
	stillPoints = 0.25
	// One allocation may show as a rise in this many readings running. If it lasts longer, it is a leak.
	allocationReadings = 3
	// Memory is still growing once it has taken this share of the room above its level, or this many points.
	// Less may be a server that breathes, or a cache that fills.
	shareOfRoom, mostPoints = 0.4, 4.0
)

// guard decides when memory is above the share in --stop-at-memory and still growing. Its figures are percentages of the limit.
type guard struct {
	percent float64 // the setting; 0 is off

	previous float64
	readings int                // since memory passed that share, or the limit changed
	level    float64            // where it first stood still above that share; zero until then
	base     model.MemorySample // the reading at which it first stood still, or else the first
}

func (g *guard) above(reading model.MemorySample) bool {
	return g.percent > 0 && reading.Limit > 0 && reading.Percent() > g.percent
}

// trips takes the next reading, and reports whether to stop. A server that
// has not started yet may be taking its memory in advance, and is left alone.
func (g *guard) trips(reading model.MemorySample, started bool) bool {
	if !started || !g.above(reading) {
		*g = guard{percent: g.percent}
		return false
	}
	if reading.Limit != g.base.Limit {
		// This is the first reading, or the first after a resize, which moves every percentage without any growth.
		g.previous, g.readings, g.level, g.base = 0, 0, 0, reading
	}
	now := reading.Percent()
	if g.level == 0 && now-g.previous < stillPoints {
		g.level, g.base = now, reading
	}
	g.previous = now
	g.readings++
	from := max(g.percent, g.level)
	if g.readings <= allocationReadings || now <= from+min(shareOfRoom*max(0, 100-from), mostPoints) {
		return false
	}
	g.level = now // Further growth trips it again, in case this stop came at a moment when nothing was running.
	return true
}
