package linux

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// UseOneProcessor sizes Go's scheduler for an init, whatever GOMAXPROCS the database was meant to get.
func UseOneProcessor() { runtime.GOMAXPROCS(1) }

// ShrinkHeap does the same for GOGC and GOMEMLIMIT. It may set off a collection, so it should follow the first start.
func ShrinkHeap() {
	// The first collection then comes at 1.3 MiB. Its tables take half a MiB for good, so an idle candor should never get there.
	debug.SetGCPercent(33)
	if os.Getenv("GOMEMLIMIT") != "" {
		debug.SetMemoryLimit(math.MaxInt64)
	}
}
