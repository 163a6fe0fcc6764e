// Package background runs work that may hang or panic away from the goroutine that forwards signals,
// so that neither a hang nor a panic ends the database. It also has the timers with which candor waits for such work.
//
// Start at [Runner]. serial.go limits how many threads can block in I/O on a hung disk volume.
// clock.go keeps the time that a container spends in `docker pause` from counting against timeouts.
package background

import (
	"context"
	"runtime"
	"sync"
	"time"
)

// Runner runs functions, and recovers from and reports their panics.
type Runner struct {
	// OnPanic is called on the goroutine that panicked, so that it can read the stack.
	OnPanic func(fault any)
}

// Go runs work on a new goroutine.
func (r Runner) Go(work func()) { go r.RunAndRecover(work) }

// RunAndRecover runs work on the caller's goroutine, and returns normally even if work panics.
func (r Runner) RunAndRecover(work func()) {
	defer func() {
		if fault := recover(); fault != nil {
			r.OnPanic(fault)
		}
	}()
	work()
}

// RunWithTimeout runs work on a new goroutine, and reports whether it finished within the timeout.
func (r Runner) RunWithTimeout(timeout time.Duration, work func()) bool {
	done := make(chan struct{})
	r.Go(func() {
		work()
		close(done)
	})
	return WaitClosed(done, timeout)
}

// WaitClosed waits for done to be closed, and reports whether that happened within the timeout. A nil channel counts as closed.
func WaitClosed(done <-chan struct{}, timeout time.Duration) bool {
	if done == nil || IsClosed(done) {
		return true
	}
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}

// IsClosed reports, without blocking, whether a channel that carries no values has been closed.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Sleep waits until the delay has passed, wake is closed or ctx is done. It returns false if ctx is done.
func Sleep(ctx context.Context, delay time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}

// ReserveThreads has Go's runtime create, in advance, enough threads for n goroutines to run or block at once.
// The runtime keeps idle threads for ever, but crashes if it needs a new one after the database has reached the container's pids limit.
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
