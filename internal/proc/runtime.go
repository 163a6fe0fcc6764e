package proc

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
)

// UseOneProcessor sizes Go's scheduler for an init, whatever GOMAXPROCS the database was meant to get.
func UseOneProcessor() { runtime.GOMAXPROCS(1) }

// ShrinkHeap does the same for GOGC and GOMEMLIMIT. It sets off a collection, so it should follow the first start.
func ShrinkHeap() {
	debug.SetGCPercent(25)
	if os.Getenv("GOMEMLIMIT") != "" {
		debug.SetMemoryLimit(math.MaxInt64)
	}
}
