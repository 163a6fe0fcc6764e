package probes

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"syscall"
	"time"
)

func (c Check) askServer(ctx context.Context) Result {
	if c.protocol.generic {
		result, _ := c.attempt(ctx, &memory{}, c.protocol.tls == tlsAlways)
		return result
	}
	m, ok := c.recall(ctx)
	if !ok {
		return Result{NoAnswer, explain(ctx, ctx.Err())}
	}
	defer m.endTurn()

	last := m.last
	if last != nil && last.stillHeld(ctx, c.protocol) {
		last.delayed = last.excused
		return last.meanwhile
	}
	if last != nil {
		m.guard.note(last.delayed)
	}
	m.last = nil
	result := c.negotiate(ctx, m)
	if last != nil && last.delayed && result == (Result{State: Serving}) {
		result.Detail = delaysLogins // a remark that came and went would be logged each time
	}
	return result
}

// negotiate asks in the way that worked last, and in the other if that is not understood.
func (c Check) negotiate(ctx context.Context, m *memory) Result {
	secure := m.overTLS
	result, first := c.askInTime(ctx, m, secure)
	if first >= misunderstood && c.protocol.tls == tlsIfDemanded && ctx.Err() == nil {
		other, second := c.askInTime(ctx, m, !secure)
		if other.State != NoAnswer {
			result, secure = other, !secure
		} else if first == turnedAway && second == turnedAway && c.protocol.muteWhenFull {
			return m.presumeFull()
		}
	}
	if first == unreached {
		m.guard = guard{} // the next server there starts afresh
	}
	m.noteServing(result, first)
	m.overTLS = secure && result.State != NoAnswer
	return result
}

// askInTime keeps the last third of the time for the protocol's easier question, if it has one.
func (c Check) askInTime(ctx context.Context, m *memory, secure bool) (Result, outcome) {
	deadline, limited := ctx.Deadline()
	if c.protocol.easier == nil || !limited {
		return c.attempt(ctx, m, secure)
	}
	share, cancel := context.WithTimeout(ctx, time.Until(deadline)*2/3)
	defer cancel()
	// This connection is closed and not watched, as the server is known to sit on the question for some seconds.
	result, got := c.attempt(share, &memory{}, secure)
	if result.State != NoAnswer || share.Err() == nil {
		return result, got
	}
	c.protocol = c.protocol.easier
	return c.attempt(ctx, m, secure)
}

// outcome is how far one connection got.
type outcome uint8

const (
	unreached outcome = iota
	understood
	// misunderstood: something accepted it, and may want TLS where it got plain text, or the reverse.
	misunderstood
	// turnedAway: as misunderstood, by a process on this machine that hung up before its first byte.
	turnedAway
)

// attempt asks over one connection, and notes it in m if the server may go on holding it.
func (c Check) attempt(ctx context.Context, m *memory, secure bool) (result Result, _ outcome) {
	if m.guard.accountRefused && c.network == "unix" {
		return knockAtSocket(ctx, c.address)
	}
	dialer := net.Dialer{KeepAlive: -1}
	if m.guard.accountRefused {
		dialer.Control = holdBackHandshake
	}
	dialed, err := dialer.DialContext(ctx, c.network, c.address)
	if op, ok := errors.AsType[*net.OpError](err); ok && isClosed(err) && isLocal(ipOf(op.Addr)) {
		return Result{NoAnswer, explain(ctx, err)}, turnedAway // the reset overtook the dial
	} else if err != nil {
		return Result{NoAnswer, explain(ctx, err)}, unreached
	}
	if m.guard.accountRefused && withdraw(dialed.(*net.TCPConn)) {
		return Result{Serving, onlyKnocks}, understood
	}
	conn := &heardConn{Conn: dialed}
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	w := newWire(conn)
	w.from, w.to, w.guard = ipOf(conn.LocalAddr()), ipOf(conn.RemoteAddr()), &m.guard
	w.keys = KeyringOf(ctx)
	if secure {
		result, err = c.askOverTLS(conn, w)
	} else {
		result, err = c.protocol.ask(w, c)
	}
	if !stop() {
		<-interrupted
	}
	if err != nil && result.State == NoAnswer {
		result.Detail = explain(ctx, err)
	}

	switch {
	case c.protocol.generic || errors.Is(ctx.Err(), context.Canceled):
		_ = conn.Close()
	case conn.keptWaiting:
		m.last = leave(dialed.(halfCloser), nil)
		if result.State == NotServing {
			m.last.meanwhile = result
		}
	case w.parting != unwatched:
		m.last = leave(dialed.(halfCloser), w.lastWords)
		if w.parting == maybeDelayed {
			m.last.excused, m.last.meanwhile = true, Result{Serving, delaysLogins}
		}
	default:
		_ = conn.Close()
	}

	switch {
	case err == nil:
		return result, understood
	case isClosed(err) && !conn.heard && isLocal(w.to):
		return result, turnedAway
	}
	return result, misunderstood
}

func (c Check) askOverTLS(conn net.Conn, w *wire) (Result, error) {
	if start := c.protocol.startTLS; start != nil {
		if err := start(conn); err != nil {
			return Result{}, err
		}
	}
	host, _, _ := net.SplitHostPort(c.address)
	wantsCertificate := false
	secured := tls.Client(conn, &tls.Config{
		ServerName:         host,
		InsecureSkipVerify: true, // as the kubelet: a certificate rarely names 127.0.0.1
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			wantsCertificate = true
			return &tls.Certificate{}, nil
		},
	})
	defer func() { _ = secured.CloseWrite() }() // servers log a close that TLS did not announce

	var result Result
	err := secured.Handshake()
	if err == nil {
		w.use(secured)
		result, err = c.protocol.ask(w, c)
	}
	if err == nil || result.State != NoAnswer || c.protocol.tls == tlsAlways {
		return result, err
	}
	// Only a running server gets this far into a handshake, or refuses one in TLS's own terms.
	switch {
	case wantsCertificate && (isAlert(err) || isClosed(err)):
		return Result{Serving, "demands a TLS client certificate" + stateHidden}, nil
	case isAlert(err):
		return Result{Serving, "refuses the check's TLS handshake" + stateHidden}, nil
	}
	return result, err
}

// isAlert recognises an alert from the peer, for which crypto/tls exports no type.
func isAlert(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error"
}

func isClosed(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

// explain words an error without the local port, which would make each one look new.
func explain(ctx context.Context, err error) string {
	op, isOp := errors.AsType[*net.OpError](err)
	errno, isErrno := errors.AsType[syscall.Errno](err)
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return "cancelled"
	case ctx.Err() != nil, isOp && op.Timeout():
		return timedOut
	case isClosed(err):
		return "connection closed before a full reply"
	case isErrno:
		return errno.Error()
	case isLookup:
		return "cannot resolve " + lookup.Name
	}
	return err.Error()
}
