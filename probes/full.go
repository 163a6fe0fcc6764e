package probes

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
)

// A dead server refuses a connection and a frozen one lets it time out. Only a
// running process accepts one and hangs up, and on this machine that is the
// server itself; elsewhere it may be a proxy with nothing behind it.

func (m *memory) noteServing(result Result, got outcome) {
	switch {
	case result.State == Serving:
		m.wasServing = true
	case result.State == NotServing, got == unreached:
		m.wasServing = false
	}
}

// presumeFull keeps a server ready but never makes it so: another kind of server on a wrong port hangs up too.
func (m *memory) presumeFull() Result {
	result := Result{NotServing, "hangs up without a word, which probably means " + tooManyConnections}
	if m.wasServing {
		result.State = Serving
	} else {
		result.Detail += " or a wrong port"
	}
	return result
}

// heardConn is a TCP connection that knows whether its peer has sent anything, and whether it ran out the time.
type heardConn struct {
	net.Conn
	heard, keptWaiting bool
}

func (c *heardConn) Read(data []byte) (int, error) {
	n, err := c.Conn.Read(data)
	c.heard = c.heard || n > 0
	c.keptWaiting = c.keptWaiting || errors.Is(err, os.ErrDeadlineExceeded)
	return n, err
}

// isLocal reports whether an address is one of this network namespace's own.
func isLocal(ip netip.Addr) bool {
	if ip.IsLoopback() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// ipOf takes a Unix socket for loopback.
func ipOf(address net.Addr) netip.Addr {
	if _, ok := address.(*net.UnixAddr); ok {
		return netip.IPv6Loopback()
	}
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}
