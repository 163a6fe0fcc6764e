package background

import (
	"sync"
	"time"
)

// SerialCaller runs calls that may hang, one at a time. If a disk volume hangs, only one thread blocks on it, however many reads are tried.
type SerialCaller struct {
	Runner Runner

	once sync.Once
	busy chan struct{} // a semaphore that holds a value while a call runs
}

// CallWithTimeout runs work in the background, after any earlier call has ended, and returns its result.
// It returns false if the timeout passes first. Work that has begun then runs on.
func CallWithTimeout[T any](serial *SerialCaller, timeout time.Duration, work func() T) (result T, ok bool) {
	serial.once.Do(func() { serial.busy = make(chan struct{}, 1) })
	deadline := time.Now().Add(timeout)
	select {
	case serial.busy <- struct{}{}:
	case <-time.After(timeout):
		return result, false
	}
	var value T // not result, because work may set it long after this function has returned
	done := make(chan struct{})
	serial.Runner.Go(func() {
		defer close(done)
		defer func() { <-serial.busy }()
		value = work()
	})
	if !WaitClosed(done, time.Until(deadline)) {
		return result, false
	}
	return value, true
}

// LatestWriter performs the writes to one file in the background, one at a time. A write that has not begun
// is replaced by a newer one, so a hung volume costs one thread and no growing queue.
type LatestWriter struct {
	Runner Runner

	mutex   sync.Mutex
	pending func()
	idle    chan struct{} // nil unless a write is pending or in progress
}

// Submit schedules a write, in place of any write that has not begun.
func (l *LatestWriter) Submit(write func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.pending = write
	if l.idle == nil {
		l.idle = make(chan struct{})
		go l.writeUntilIdle()
	}
}

// Idle returns a channel that is closed once no write is left, or nil if none is left now.
func (l *LatestWriter) Idle() <-chan struct{} {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.idle
}

func (l *LatestWriter) writeUntilIdle() {
	for write := l.takePending(); write != nil; write = l.takePending() {
		l.Runner.RunAndRecover(write)
	}
}

func (l *LatestWriter) takePending() (write func()) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	write, l.pending = l.pending, nil
	if write == nil {
		close(l.idle)
		l.idle = nil
	}
	return write
}
