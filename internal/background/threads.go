package background

import (
	"runtime"
	"sync"
)

// ReserveThreads returns once there are threads for n goroutines to run or block at once.
func ReserveThreads(n int) {
	var locked, all sync.WaitGroup
	locked.Add(n)
	for range n {
		all.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	all.Wait()
}

// OLD PACKAGE COMMENT, to be folded in:
// Package threads has Go's runtime create its threads in advance. The runtime keeps idle ones for
// ever, but dies if it needs a new one when the database has used up the pids.
