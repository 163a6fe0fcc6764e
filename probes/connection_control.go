package probes

import (
	"context"
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// MySQL's connection_control plugin delays clients whose logins keep failing, as a check with no account does. Waiting out the
// delays is not enough: they grow without end, and from MySQL 9.2 the server's shutdown waits for them too. So the check of
// such a server only tests that the port is open. It aborts the TCP handshake before the final ACK, so the server never sees it.

const onlyPortChecked = "delays failed logins (connection_control), so the check sees only that its port is open; create the user " +
	checkUser + ", then restart"

// connectionControl is what a check has learnt about whether its server delays failed logins.
type connectionControl struct {
	consecutiveDelays int
	// detected means that the server has the plugin. It takes two delayed connections in a row, since one may be a mere stall.
	detected bool
	// loginRefused means that the server has refused checkUser, the optional account whose login would avoid the delays. The check then tests
	// only the port. The goroutine that logs in sets this field with no lock, which is safe because no attempt reads it until that login's
	// connection has closed.
	loginRefused bool
}

// observe records whether the server delayed the last connection.
func (c *connectionControl) observe(delayed bool) {
	c.consecutiveDelays++
	if !delayed {
		c.consecutiveDelays = 0
	}
	c.detected = c.detected || c.consecutiveDelays >= 2
}

// checkSocketOnly tests that a server has a Unix socket open, without reaching the server.
// It connects for datagrams, which the kernel refuses with EPROTOTYPE if a stream socket is bound to the path.
func checkSocketOnly(ctx context.Context, path string) (Result, outcome) {
	conn, err := new(net.Dialer).DialContext(ctx, "unixgram", path)
	if err == nil {
		_ = conn.Close()
		err = errWrongProtocol
	}
	if errors.Is(err, syscall.EPROTOTYPE) {
		return serving(onlyPortChecked), understood
	}
	return failure(ctx, err), unreachable
}

// delayFinalACK is a Control function for a net.Dialer. It makes the kernel wait a moment before it completes the TCP handshake.
func delayFinalACK(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1) })
}

// abortHandshake resets a connection that has sent only its SYN, and reports whether it did.
// If the final ACK has gone out, or the kernel does not say, the connection stays open to be used like any other.
func abortHandshake(conn *net.TCPConn) bool {
	onlySYN := false
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			onlySYN = err == nil && info.Segs_out == 1
		})
	}
	if onlySYN {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
	return onlySYN
}
