// Package threads has Go's runtime create its threads in advance. The runtime keeps idle ones for
// ever, but dies if it needs a new one when the database has used up the pids.
//
// Like inbox, it imports nothing that is initialised late, so that the command can use it ahead of the libraries.
package threads

import (
	"runtime"
	"sync"
)

// Fewest is what every run needs: for the loop, the poller, wait, the OOM watch, the log and a survey.
const Fewest = 6

var (
	mutex    sync.Mutex
	reserved int
)

// Reserve returns once there are threads for n goroutines to run or block at once.
func Reserve(n int) {
	mutex.Lock()
	defer mutex.Unlock()
	if n <= reserved {
		return
	}
	reserved = n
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
