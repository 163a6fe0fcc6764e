package probes

import (
	"context"
	"errors"
	"net"
	"os"
	"syscall"
	"time"
)

// attempt is one execution of a Check. It may open several connections, one after another.
type attempt struct {
	Check
	keyring *Keyring     // the accounts to log in with if the server is a MariaDB; may be nil
	server  *serverState // what earlier attempts have learnt of the server
}

func (a attempt) run(ctx context.Context) (result Result) {
	switch {
	case a.protocol == nil:
		result = checkFile(ctx, a.path)
	case a.protocol.stateless:
		a.server = &serverState{}
		result, _ = a.connect(ctx, a.protocol.tls == tlsAlways)
	default:
		result = a.askDatabase(ctx)
	}
	result.Detail = printable(result.Detail)
	return result
}

// askDatabase asks the server, once any other attempt of the same check has finished. If the server has not yet closed the previous
// attempt's connection, askDatabase opens no new one, lest they pile up, and returns the result stored with the old one.
func (a attempt) askDatabase(ctx context.Context) Result {
	if a.server = a.lockServerState(ctx); a.server == nil {
		return failure(ctx, ctx.Err())
	}
	defer a.server.unlock()

	previous := a.server.lingering
	if previous == nil {
		return a.askPlainOrTLS(ctx)
	}
	if previous.stillOpen(ctx, a.protocol) {
		previous.wasDelayed = previous.mayBeDelayed
		return previous.result
	}
	a.server.connectionControl.observe(previous.wasDelayed)
	a.server.lingering = nil
	result := a.askPlainOrTLS(ctx)
	if previous.wasDelayed && result == healthy {
		// The last attempt reported that the server delays logins. Say so again, or a flapping Detail would fill candor's log.
		result.Detail = delaysLogins
	}
	return result
}

// askPlainOrTLS asks in plain text or over TLS, whichever worked last, and tries the other if the server does not understand.
func (a attempt) askPlainOrTLS(ctx context.Context) Result {
	server := a.server
	useTLS := server.useTLS
	result, first := a.askWithFallback(ctx, useTLS)
	if (first == misunderstood || first == hungUp) && a.protocol.tls == tlsIfDemanded && ctx.Err() == nil {
		other, second := a.askWithFallback(ctx, !useTLS)
		if other.State != NoAnswer {
			result, useTLS = other, !useTLS
		} else if first == hungUp && second == hungUp && a.protocol.hangsUpWhenFull {
			return server.presumeFull()
		}
	}
	if first == unreachable {
		// The server is gone. Its successor may not have MySQL's connection_control plugin, which delays failed logins.
		server.connectionControl = connectionControl{}
	}
	if result.State != NoAnswer || first == unreachable {
		server.wasServing = result.State == Serving
	}
	server.useTLS = useTLS && result.State != NoAnswer
	return result
}

// askWithFallback asks the server. If the protocol has a fallback (a cheaper request, such as etcd's read with no quorum), the first
// request gets two thirds of the timeout, and the fallback is sent if that time runs out.
func (a attempt) askWithFallback(ctx context.Context, useTLS bool) (Result, outcome) {
	deadline, hasDeadline := ctx.Deadline()
	if a.protocol.fallback == nil || !hasDeadline {
		return a.connect(ctx, useTLS)
	}
	firstCtx, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
	defer cancel()
	// etcd may keep the first request's connection open after the timeout. A throwaway serverState forgets that connection, so that the next
	// attempt does not wait for it to close.
	first := attempt{Check: a.Check, server: &serverState{}}
	result, reached := first.connect(firstCtx, useTLS)
	if result.State != NoAnswer || firstCtx.Err() == nil {
		return result, reached
	}
	a.protocol = a.protocol.fallback
	return a.connect(ctx, useTLS)
}

// outcome is how far one connection got.
type outcome uint8

const (
	unreachable outcome = iota // The dial failed.
	understood                 // The server gave a valid reply.
	// misunderstood means that the peer accepted the connection but gave no valid
	// reply. It may want TLS in place of plain text, or the reverse.
	misunderstood
	// hungUp means that a process on this machine accepted the connection and closed it without sending a byte.
	hungUp
)

// connect asks the server over one new connection.
func (a attempt) connect(ctx context.Context, useTLS bool) (Result, outcome) {
	// If MySQL delays failed logins and has refused the check's account, each connection would lengthen the delay. So only test that the port
	// or socket is open, in a way that the server does not notice.
	portOnly := a.server.connectionControl.loginRefused
	if portOnly && a.network == "unix" {
		return checkSocketOnly(ctx, a.address)
	}
	dialer := net.Dialer{KeepAlive: -1}
	if portOnly {
		dialer.Control = delayFinalACK
	}
	dialed, err := dialer.DialContext(ctx, a.network, a.address)
	if op, ok := errors.AsType[*net.OpError](err); ok && isClosed(err) && isLocal(ipOf(op.Addr)) {
		return failure(ctx, err), hungUp // The server's reset arrived before the dial returned.
	} else if err != nil {
		return failure(ctx, err), unreachable
	}
	if portOnly && abortHandshake(dialed.(*net.TCPConn)) {
		return serving(onlyPortChecked), understood
	}

	conn := &observedConn{halfCloser: dialed.(halfCloser)}
	w := newWire(conn)
	w.local, w.remote = ipOf(conn.LocalAddr()), ipOf(conn.RemoteAddr())
	w.wasServing, w.connectionControl, w.keyring = a.server.wasServing, &a.server.connectionControl, a.keyring
	result, err := a.ask(ctx, conn, w, useTLS)
	if err != nil && result.State == NoAnswer {
		result = failure(ctx, err)
	}
	a.disconnect(ctx, conn, w, result)

	switch {
	case err == nil:
		return result, understood
	case isClosed(err) && !conn.received && isLocal(w.remote):
		return result, hungUp
	}
	return result, misunderstood
}

// ask speaks the protocol on conn, and interrupts it when ctx ends.
func (a attempt) ask(ctx context.Context, conn net.Conn, w *wire, useTLS bool) (Result, error) {
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	defer func() {
		if !stop() {
			<-interrupted // Wait for SetDeadline above, or it could land after disconnect has cleared the deadline.
		}
	}()
	if useTLS {
		return a.askOverTLS(conn, w)
	}
	return a.protocol.ask(w, a.Check)
}

// disconnect closes conn. If the server may keep its end open, conn is only half-closed, and the next attempt waits for the server.
func (a attempt) disconnect(ctx context.Context, conn *observedConn, w *wire, result Result) {
	switch {
	case a.protocol.stateless || errors.Is(ctx.Err(), context.Canceled):
		_ = conn.Close()
	case conn.timedOut:
		a.server.lingering = halfClose(conn.halfCloser, nil)
		if result.State == NotServing {
			a.server.lingering.result = result
		}
	case w.serverClose == closeIgnored:
		_ = conn.Close()
	default:
		a.server.lingering = halfClose(conn.halfCloser, w.beforeClose)
		if w.serverClose == closeMayBeDelayed {
			a.server.lingering.mayBeDelayed, a.server.lingering.result = true, serving(delaysLogins)
		}
	}
}

// observedConn records whether the peer has sent anything, and whether a read has timed out.
type observedConn struct {
	halfCloser
	received, timedOut bool
}

func (c *observedConn) Read(data []byte) (int, error) {
	n, err := c.halfCloser.Read(data)
	c.received = c.received || n > 0
	c.timedOut = c.timedOut || errors.Is(err, os.ErrDeadlineExceeded)
	return n, err
}

// failure turns an error into a result. The detail leaves out the local port, which differs each time and would make a repeat look new.
func failure(ctx context.Context, err error) Result {
	op, isOp := errors.AsType[*net.OpError](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return noAnswer("cancelled")
	case ctx.Err() != nil, isOp && op.Timeout():
		return noAnswer(timedOut)
	case isClosed(err):
		return noAnswer("connection closed before a full reply")
	case isErrno:
		return noAnswer(errno.Error())
	case isLookup:
		return noAnswer("cannot resolve " + lookup.Name)
	}
	return noAnswer(err.Error())
}
