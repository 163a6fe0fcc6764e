package check

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// tcpSocket is a TCP socket that listens in candor's network namespace, which a whole pod shares.
type tcpSocket struct {
	address netip.AddrPort
	uid     uint64 // the user whose process created the socket
	inode   uint64
}

// listeningTCPSockets returns the sockets of IPv4 and IPv6. ok is false if neither of the kernel's tables can be read.
func listeningTCPSockets() (list []tcpSocket, ok bool) {
	for _, path := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		if table, err := os.Open(path); err == nil {
			list, ok = append(list, parseTCPSockets(table)...), true
			_ = table.Close()
		}
	}
	return list, ok
}

// parseTCPSockets returns the listening sockets in /proc/net/tcp or tcp6. A busy server has very many connections, so it stops after
// maxConnections of them. It does not stop at the first: Linux lists the listening sockets first, but a sandbox that imitates it need not.
func parseTCPSockets(table io.Reader) (list []tcpSocket) {
	const (
		local, state, uid, inode = 1, 3, 7, 9 // the columns
		maxConnections           = 100
		listening                = "0A"
	)
	lines := bufio.NewScanner(table)
	lines.Scan() // the heading
	for connections := 0; connections < maxConnections && lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inode || fields[state] != listening {
			connections++
			continue
		}
		s := tcpSocket{address: parseAddress(fields[local])}
		s.uid, _ = strconv.ParseUint(fields[uid], 10, 64)
		s.inode, _ = strconv.ParseUint(fields[inode], 10, 64)
		if s.address.IsValid() {
			list = append(list, s)
		}
	}
	return list
}

// parseAddress parses an address such as 0100007F:1538. The kernel prints each four
// bytes of the IP address as a number in native byte order.
func parseAddress(text string) netip.AddrPort {
	host, portText, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(raw); i += 4 {
		binary.NativeEndian.PutUint32(raw[i:], binary.BigEndian.Uint32(raw[i:]))
	}
	ip, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(portText, 16, 16)
	return netip.AddrPortFrom(ip.Unmap(), uint16(port))
}
