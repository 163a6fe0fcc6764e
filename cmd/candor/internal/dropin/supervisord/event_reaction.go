package supervisord

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
)

// Many images have an event listener (a process that is told of events) send supervisord a SIGTERM when a program fails. The container
// should then exit with that program's failure, not with 0. Go cannot see who sent a signal, so candor blames the listener: if one is
// handling an event about a failure when a stop request (the SIGTERM) arrives, candor assumes that it sent the request.
const (
	// reactionTimeout keeps a listener that hangs from being blamed for a stop request that comes much later.
	reactionTimeout = 10 * time.Second
	// signalLag allows for a signal that the listener sent before it asked for its next event, but that candor sees only afterwards.
	signalLag = 250 * time.Millisecond
)

// failureDelivery records that an event about a failure was written to a listener.
type failureDelivery struct {
	listener   string
	failure    exitcode.Ending
	sentAt     time.Time
	blameUntil time.Time // A stop request that comes later is not attributed to the listener.
	pipe       *os.File  // candor's end of the listener's stdin, or nil once the listener has asked for its next event.
	size       int       // The length of the event in bytes.
}

// failureBeingHandled returns a failure that a listener has read and is probably still acting on, or nil.
func (h *eventHub) failureBeingHandled() *failureDelivery {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, p := range h.pools {
		for _, l := range p.listeners {
			if d := l.lastFailure; d != nil && time.Now().Before(d.blameUntil) && !d.isUnread() {
				return d
			}
		}
	}
	return nil
}

// beginDelivery records an event that is about to be written, if it reports a failure.
func (l *eventListener) beginDelivery(failure *exitcode.Ending, pipe *os.File, size int) {
	if failure == nil {
		return
	}
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	now := time.Now()
	l.lastFailure = &failureDelivery{l.name, *failure, now, now.Add(reactionTimeout), pipe, size}
}

// finishDelivery records that the listener has asked for its next event. A stop request is blamed on it for at most signalLag longer.
func (l *eventListener) finishDelivery() {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	if d := l.lastFailure; d != nil && d.pipe != nil {
		d.pipe, d.blameUntil = nil, time.Now().Add(min(signalLag, time.Until(d.blameUntil)))
	}
}

// isUnread reports whether the whole event is still in the pipe. TIOCINQ gives the number of bytes waiting there.
func (d *failureDelivery) isUnread() bool {
	pending := 0
	if raw, err := d.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pending, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return pending >= d.size
}
