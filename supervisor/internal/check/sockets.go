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

// socket is a TCP socket that listens in candor's network namespace, which a whole pod shares.
type socket struct {
	address netip.AddrPort
	uid     uint64 // of the process that made it
	inode   uint64
}

// listeningSockets returns false if the kernel's tables cannot be read.
func listeningSockets() (list []socket, ok bool) {
	for _, path := range []string{"/proc/self/net/tcp", "/proc/self/net/tcp6"} {
		if table, err := os.Open(path); err == nil {
			list, ok = append(list, parseSockets(table)...), true
			_ = table.Close()
		}
	}
	return list, ok
}

// parseSockets gives up among the connections, of which there may be very many. Linux lists
// the listeners first, but a sandbox that imitates it need not, so it looks a little further.
func parseSockets(table io.Reader) (list []socket) {
	const (
		local, state, uid, inode = 1, 3, 7, 9 // the columns
		mostConnections          = 100
		listening                = "0A"
	)
	lines := bufio.NewScanner(table)
	lines.Scan() // the heading
	for connections := 0; connections < mostConnections && lines.Scan(); {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inode || fields[state] != listening {
			connections++
			continue
		}
		s := socket{address: parseAddress(fields[local])}
		s.uid, _ = strconv.ParseUint(fields[uid], 10, 64)
		s.inode, _ = strconv.ParseUint(fields[inode], 10, 64)
		if s.address.IsValid() {
			list = append(list, s)
		}
	}
	return list
}

// parseAddress reads the kernel's form, in which each four bytes of the address are printed as a number of this machine.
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
