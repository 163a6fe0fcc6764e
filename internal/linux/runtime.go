package linux

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// UseOneProcessor runs candor's Go code on one CPU at a time, which is enough for a mostly idle PID 1. It overrides $GOMAXPROCS, which
// in a container's environment is meant for a database written in Go, not for candor.
func UseOneProcessor() { runtime.GOMAXPROCS(1) }

// ShrinkHeap tunes the garbage collector to keep candor's heap small. It overrides $GOGC and $GOMEMLIMIT, which are meant for the
// database. It may trigger a collection, so call it after candor has started its first program, so as not to delay that start.
func ShrinkHeap() {
	// At 33%, the first collection comes at a heap of 1.3 MiB. An idle candor should stay below that and never collect,
	// because after one collection the collector's tables take half a MiB for good.
	debug.SetGCPercent(33)
	if os.Getenv("GOMEMLIMIT") != "" {
		debug.SetMemoryLimit(math.MaxInt64)
	}
}
