package probes

import (
	"context"
	"io"
	"net"
	"time"
)

// Closing a connection does not free it on the server. A backend that waits for
// a lock does not notice, and a guard against guessed passwords sleeps on it on
// purpose. One more at each interval would in the end use up all that the server
// allows. So where that can happen the check ends only its own half, and opens
// no other connection until the server has ended the rest.

const (
	// promptClose is ample for a server that just hangs up, and half of the shortest delay that MySQL's guard imposes.
	promptClose = 500 * time.Millisecond

	delaysLogins = "holds on to the check's connection, probably to delay a failed login (connection_control, auth_delay)" + stateHidden + " meanwhile"
)

// parting is what a server does when the check has its answer and hangs up.
type parting uint8

const (
	unwatched parting = iota
	// prompt: it hangs up too, so one that does not is stuck.
	prompt
	// maybeDelayed: it may take this for a failed login, and sleep on it for as long as it likes.
	maybeDelayed
)

// leftConn is a connection that the check is done with, and the server perhaps not.
type leftConn struct {
	conn   net.Conn
	leftAt time.Time
	closed chan struct{}
	// excused means that a healthy server may hold on to it.
	excused bool
	// meanwhile is the finding for as long as the server holds the connection.
	meanwhile Result
	// delayed means that an attempt has had to do without a connection because of this one.
	delayed bool
}

// halfCloser is a TCP or a Unix connection.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// leave says the last words, if there are any, and watches in the background for the server to hang up.
func leave(conn halfCloser, lastWords func()) *leftConn {
	left := &leftConn{conn: conn, leftAt: time.Now(), closed: make(chan struct{}), meanwhile: Result{NoAnswer, timedOut}}
	_ = conn.SetDeadline(time.Time{})
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // a host that is gone never hangs up
	}
	go func() {
		defer close(left.closed)
		defer conn.Close()
		if lastWords != nil {
			lastWords()
		}
		_ = conn.CloseWrite()
		_, _ = io.CopyN(io.Discard, conn, maxReply)
	}()
	return left
}

// stillHeld gives the server a little time to let go, and reports whether it has not.
func (left *leftConn) stillHeld(ctx context.Context, p *protocol) bool {
	if !p.workerPerConnection && time.Since(left.leftAt) > lostAfter {
		_ = left.conn.Close()
		return false
	}
	var enough <-chan time.Time
	if left.excused {
		enough = time.After(promptClose - time.Since(left.leftAt))
	}
	select {
	case <-left.closed:
	case <-enough:
	case <-ctx.Done():
	}
	select {
	case <-left.closed:
		return false
	default:
		return true
	}
}

// lostAfter is when a server with no worker to tie up is taken to have lost a
// connection. That costs it a descriptor at most, and must not blind the check for good.
const lostAfter = time.Minute
