// Package background runs the work that may hang or panic, away from the
// goroutine that forwards signals. Neither fault may be the database's end.
package background

import (
	"context"
	"sync"
	"time"
)

// Runner starts goroutines whose panic is reported and survived.
type Runner struct {
	// OnPanic is called on the goroutine that panicked, so it can read the stack.
	OnPanic func(fault any)
}

// Go runs work on a goroutine of its own.
func (r Runner) Go(work func()) { go r.Survive(work) }

// Survive runs work on the caller's goroutine.
func (r Runner) Survive(work func()) {
	defer func() {
		if fault := recover(); fault != nil {
			r.OnPanic(fault)
		}
	}()
	work()
}

// Within runs work that may hang, and reports whether it finished in time.
func (r Runner) Within(timeout time.Duration, work func()) bool {
	done := make(chan struct{})
	r.Go(func() {
		work()
		close(done)
	})
	return Await(done, timeout)
}

// Await reports whether done was closed in time. A nil channel counts as closed.
func Await(done <-chan struct{}, timeout time.Duration) bool {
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

// IsClosed looks at a channel without waiting.
func IsClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Sleep waits for the delay or until early is closed, and reports whether ctx is still alive.
func Sleep(ctx context.Context, delay time.Duration, early <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}

// Latest performs the writes to one file, one at a time. A write that has not begun
// is replaced by the next, so a hung volume costs one thread and no memory.
type Latest struct {
	Runner Runner

	mutex sync.Mutex
	next  func()
	idle  chan struct{} // nil unless a write is under way
}

// Submit has write performed soon, unless a later one takes its place.
func (l *Latest) Submit(write func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.next = write
	if l.idle == nil {
		l.idle = make(chan struct{})
		go l.drain()
	}
}

// Idle returns a channel for [Await], which is closed once no write is left.
func (l *Latest) Idle() <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.idle
}

func (l *Latest) drain() {
	for write := l.take(); write != nil; write = l.take() {
		l.Runner.Survive(write)
	}
}

func (l *Latest) take() (write func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	write, l.next = l.next, nil
	if write == nil {
		close(l.idle)
		l.idle = nil
	}
	return write
}
