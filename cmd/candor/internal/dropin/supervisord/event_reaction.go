package supervisord

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
)

// Many images end the container from a listener: told of a failure, it sends supervisord a
// TERM. Go cannot see who sent a signal, so that is inferred from when the request comes.
const (
	// longestReaction keeps a listener that hangs from being blamed for a stop much later.
	longestReaction = 10 * time.Second
	// signalLag is how much later than the listener's next READY a signal that it sent before may be seen.
	signalLag = 250 * time.Millisecond
)

// eventReaction is a listener that is at work on a failure.
type eventReaction struct {
	Listener string
	Failure  exitcode.Ending
	Since    time.Time
}

// delivery is a failure that was written to a listener.
type delivery struct {
	eventReaction
	until time.Time
	pipe  *os.File // nil once the listener has finished with it
	size  int
}

// Reacting returns the listener that has probably sent a stop request that comes now, or nil.
func (h *eventHub) Reacting() *eventReaction {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	for _, p := range h.pools {
		for _, l := range p.listeners {
			if d := l.failure; d != nil && time.Now().Before(d.until) && !d.unread() {
				return &d.eventReaction
			}
		}
	}
	return nil
}

func (l *eventListener) beginDelivery(failure *exitcode.Ending, pipe *os.File, size int) {
	if failure == nil {
		return
	}
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	now := time.Now()
	l.failure = &delivery{eventReaction{l.name, *failure, now}, now.Add(longestReaction), pipe, size}
}

// finishDelivery notes that the listener has asked for the next event.
func (l *eventListener) finishDelivery() {
	l.pool.hub.mutex.Lock()
	defer l.pool.hub.mutex.Unlock()
	if d := l.failure; d != nil && d.pipe != nil {
		d.pipe, d.until = nil, time.Now().Add(min(signalLag, time.Until(d.until)))
	}
}

// unread reports whether all of the event still lies in the pipe.
func (d *delivery) unread() bool {
	pending := 0
	if raw, err := d.pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { pending, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return pending >= d.size
}
