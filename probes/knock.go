package probes

import (
	"context"
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// To MySQL's connection_control, a check with no account is one failed login after
// another. Sitting out the delays is not enough: they grow without end, and from
// MySQL 9.2 the server's shutdown waits for them too. So such a server only gets a
// knock, as from a load balancer: its kernel shows that the port is open, and the
// connection is withdrawn before the handshake's last step would hand it to the server.

const onlyKnocks = "delays failed logins (connection_control), so the check sees only that its port is open; create the user " +
	CheckUser + ", then restart"

// knockAtSocket asks for datagrams. The kernel refuses that by itself, and its error says whether a server has the socket.
func knockAtSocket(ctx context.Context, path string) (Result, outcome) {
	conn, err := new(net.Dialer).DialContext(ctx, "unixgram", path)
	if err == nil {
		_ = conn.Close()
		err = errGarbled
	}
	if errors.Is(err, syscall.EPROTOTYPE) {
		return Result{Serving, onlyKnocks}, understood
	}
	return Result{NoAnswer, explain(ctx, err)}, unreached
}

// holdBackHandshake makes the kernel wait a moment before it takes that last step.
func holdBackHandshake(_, _ string, conn syscall.RawConn) error {
	return conn.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_DEFER_ACCEPT, 1) })
}

// withdraw ends a connection that the server has not seen. If it is too late for that,
// or the kernel does not say, it returns false and leaves the connection to be used as any other.
func withdraw(conn *net.TCPConn) bool {
	unseen := false
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			unseen = err == nil && info.Segs_out == 1
		})
	}
	if unseen {
		_ = conn.SetLinger(0)
		_ = conn.Close()
	}
	return unseen
}
