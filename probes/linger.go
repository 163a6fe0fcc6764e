package probes

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/candor-init/candor/internal/background"
)

// A client that closes a connection does not always free it on the server. A Postgres backend that waits for a lock does not notice the
// close, and Postgres's auth_delay and MySQL's connection_control hold a failed login open on purpose. A health check that left one such
// connection at each attempt would use up the server's connection limit. So the check half-closes its connection, and opens no other until
// the server has closed its own end.

const (
	// promptCloseTimeout is how long a server may take to close before the check concludes that it is delaying a failed login. It is half of
	// the shortest delay of MySQL's connection_control.
	promptCloseTimeout = 500 * time.Millisecond
	// abandonAfter is how long to wait for the close of a server that has no process or thread per connection. Giving up costs
	// such a server one descriptor at most, whereas waiting for a connection that it has forgotten would block the check for ever.
	abandonAfter = time.Minute

	// delaysLogins is the Detail of a result while the server keeps a closeMayBeDelayed connection open.
	delaysLogins = "holds on to the check's connection, probably to delay a failed login (connection_control, auth_delay)" +
		stateUnknown + " meanwhile"
)

// serverClose is how a healthy server closes its end, once the check has its answer and has half-closed the connection.
type serverClose uint8

const (
	// closeIgnored means that the check closes the connection and does not wait for the server.
	closeIgnored serverClose = iota
	// closePrompt means that the server closes at once, so one that does not is stuck.
	closePrompt
	// closeMayBeDelayed means that the server may take the hang-up for a failed login, and sleep for any time before it closes.
	closeMayBeDelayed
)

// lingeringConn is a connection that the check has half-closed, and that the server may not have closed yet.
type lingeringConn struct {
	conn   net.Conn
	since  time.Time     // when the check was done with the connection
	closed chan struct{} // closed once the connection has ended
	// result is what attempts return for as long as the server keeps the connection open.
	result Result
	// mayBeDelayed means that a healthy server may keep the connection open, to delay a failed login.
	mayBeDelayed bool
	// wasDelayed means that mayBeDelayed came true: a later attempt found the connection still open, and so made none of its own.
	wasDelayed bool
}

// halfCloser is a TCP or a Unix connection.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// halfClose works in the background: it calls beforeClose if that is not nil, half-closes conn, and waits for the server to close it.
func halfClose(conn halfCloser, beforeClose func()) *lingeringConn {
	l := &lingeringConn{conn: conn, since: time.Now(), closed: make(chan struct{}), result: noAnswer(timedOut)}
	_ = conn.SetDeadline(time.Time{})
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true}) // A host that has vanished never closes its end.
	}
	go func() {
		defer close(l.closed)
		defer conn.Close()
		if beforeClose != nil {
			beforeClose()
		}
		_ = conn.CloseWrite()
		_, _ = io.CopyN(io.Discard, conn, maxReply)
	}()
	return l
}

// stillOpen waits for the server to close the connection, and reports whether it has not.
// It waits until ctx ends, or only briefly if the server may be delaying a login.
func (l *lingeringConn) stillOpen(ctx context.Context, p *protocol) bool {
	if !p.workerPerConnection && time.Since(l.since) > abandonAfter {
		_ = l.conn.Close()
		return false
	}
	var timeout <-chan time.Time
	if l.mayBeDelayed {
		timeout = time.After(promptCloseTimeout - time.Since(l.since))
	}
	select {
	case <-l.closed:
	case <-timeout:
	case <-ctx.Done():
	}
	return !background.IsClosed(l.closed)
}
