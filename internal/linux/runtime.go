package linux

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// UseOneProcessor sizes Go's scheduler for an init. It overrides $GOMAXPROCS, which is meant for the database.
func UseOneProcessor() { runtime.GOMAXPROCS(1) }

// ShrinkHeap sizes Go's heap for an init. It overrides $GOGC and $GOMEMLIMIT, which are meant for the database.
// It may trigger a garbage collection, so call it after the first program has started.
func ShrinkHeap() {
	// At 33%, the first collection comes at a heap of 1.3 MiB. An idle candor should stay below that and never collect,
	// because after one collection the collector's tables take half a MiB for good.
	debug.SetGCPercent(33)
	if os.Getenv("GOMEMLIMIT") != "" {
		debug.SetMemoryLimit(math.MaxInt64)
	}
}
