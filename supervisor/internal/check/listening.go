package check

import (
	"net/netip"
	"os"
	"slices"
)

// Listening reports whether the server takes clients, and whether it does so from beyond loopback. It makes no connection.
func (s *Locator) Listening() (listens, exposed bool) {
	sockets, _ := listeningSockets()
	if !slices.ContainsFunc(sockets, func(now socket) bool { return !slices.Contains(s.earlier, now) }) {
		return false, false
	}
	addresses, seen := scene{s.db, uint64(os.Geteuid()), s.holders(), sockets, s.earlier}.choose()
	exposed = slices.ContainsFunc(seen, func(bound netip.AddrPort) bool {
		forClients := slices.ContainsFunc(addresses, func(address netip.AddrPort) bool { return address.Port() == bound.Port() })
		return forClients && !bound.Addr().IsLoopback()
	})
	return len(addresses) > 0, exposed
}
