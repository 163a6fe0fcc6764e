package memwatch

import "time"

const (
	// settling lets one large allocation finish, so that it sets the level and does not count as growth.
	settling = 200 * time.Millisecond
	// Memory is still growing once it has taken this share of the room that it had
	// left, or this many points of the limit. Less may be a server finding its level.
	shareOfRoom, mostPoints = 0.4, 4.0
)

// guard decides when memory is above the share in --stop-at-memory and still growing.
type guard struct {
	percent float64 // the setting; 0 is off

	aboveSince time.Time // zero while memory is at or under that share
	level      float64   // the percentage that growth is measured from; zero until it has settled
}

func (g *guard) above(reading Sample) bool {
	return g.percent > 0 && reading.Limit > 0 && reading.percent() > g.percent
}

// trips takes the next reading, and reports whether to stop. A server that
// has not started yet may be taking its memory in advance, and is left alone.
func (g *guard) trips(reading Sample, started bool) bool {
	now := reading.percent()
	switch {
	case !started || !g.above(reading):
		g.aboveSince, g.level = time.Time{}, 0
	case g.aboveSince.IsZero():
		g.aboveSince = reading.At
	case reading.At.Sub(g.aboveSince) < settling:
	case g.level == 0:
		g.level = now
	case now > g.level && now >= g.level+min(shareOfRoom*(100-g.level), mostPoints):
		g.level = now
		return true
	}
	return false
}
