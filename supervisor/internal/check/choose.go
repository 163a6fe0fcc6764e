package check

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"

	"github.com/candor-init/candor/internal/database"
)

// socketList is the TCP sockets that listen in the pod at one moment, with the program's processes, which may own them.
type socketList struct {
	db          *database.Database
	candorUID   uint64
	processes   []process // parents first
	sockets     []tcpSocket
	preexisting []tcpSocket // the sockets that listened before the program started
	ofCommand   settings    // the options and variables with which candor started the program
}

// rank says how likely a socket is to be the one at which the database takes clients. The lowest rank wins.
type rank uint8

const (
	configuredPort        rank = iota // The server listens on the port, and its settings name it.
	usualPort                         // The server listens on the database's usual port, such as 5432.
	guessedPort                       // The server listens on some other port, and this database tolerates a check at a wrong port.
	configuredPortOfOther             // Like configuredPort, for a process that is not the server, such as a pooler.
	usualPortOfOther                  // Like usualPort, for a process that is not the server.
	tlsPort                           // The port is the usual one for TLS, where a check may lack a client certificate.
	portOfCommand                     // Only the program's command names the port, as when Elasticsearch's launcher passes its options through a pipe.
	unsuitable
)

// choose returns the addresses to try, the likeliest first, and all the addresses to which the program's sockets are bound.
func (s socketList) choose() (addresses, bound []netip.AddrPort) {
	best, chosen := unsuitable, []tcpSocket(nil)
	for _, p := range s.processes {
		var given settings // p's options, variables and configuration files; not read until p is found to own a socket
		for _, socket := range s.sockets {
			if !s.owns(p, socket) {
				continue
			}
			if given == nil {
				given = p.settings()
			}
			bound = append(bound, socket.address)
			r := s.rank(p, socket.address.Port(), given)
			if r < best {
				best, chosen = r, nil
			}
			if r == best && r != unsuitable {
				chosen = append(chosen, socket)
			}
		}
	}
	for _, socket := range chosen {
		addresses = append(addresses, s.dialAddresses(socket)...)
	}
	return sortAddresses(addresses), sortAddresses(bound)
}

// sortAddresses drops duplicates, and puts lower ports first, since Redis's cluster bus has a higher port than its clients.
// For one port it puts loopback first, which is the address that servers trust most.
func sortAddresses(addresses []netip.AddrPort) []netip.AddrPort {
	distance := func(address netip.AddrPort) int {
		if address.Addr().IsLoopback() {
			return 0
		}
		return 1
	}
	slices.SortFunc(addresses, func(a, b netip.AddrPort) int {
		return cmp.Or(cmp.Compare(a.Port(), b.Port()), distance(a)-distance(b), a.Compare(b))
	})
	return slices.Compact(addresses)
}

// serverAt returns the server process that listens on port, a parent before its children, or the zero process if no server does.
func (s socketList) serverAt(port uint16) process {
	for _, p := range s.processes {
		for _, socket := range s.sockets {
			if socket.address.Port() == port && s.db.IsServer(p.name) && s.owns(p, socket) {
				return p
			}
		}
	}
	return process{}
}

// owns reports whether a process has a socket open. If /proc hides the process's descriptors,
// it is assumed to own every socket that its user has opened since the program started.
func (s socketList) owns(p process, socket tcpSocket) bool {
	if p.fdsHidden {
		return (p.uid == socket.uid || p.uid == anyUID) && !slices.Contains(s.preexisting, socket)
	}
	return slices.Contains(p.socketInodes, socket.inode)
}

// rank rates a port that a process listens on. given is that process's settings.
func (s socketList) rank(p process, port uint16, given settings) rank {
	isUsual := func(port uint16) bool { return strconv.Itoa(int(port)) == s.db.Port }
	clientPorts, healthPorts := given.clientPorts(s.db), given.ports(s.db, s.db.HealthPortSettings)
	// If several configured ports take clients, as in Kafka, prefer the usual one: it is the least likely to demand a certificate.
	yieldsToUsual := !s.db.MayTryPorts && !isUsual(port) && slices.ContainsFunc(clientPorts, isUsual)
	isConfigured := slices.Contains(clientPorts, port) && !yieldsToUsual
	isServer := s.db.IsServer(p.name) || len(s.db.Processes) == 0
	// If /proc hides p's descriptors, s.owns has matched the socket to p by uid alone. Such a match proves nothing if the uid is candor's
	// own, which other containers of the pod often share.
	surelyOwned := !p.fdsHidden || p.uid != s.candorUID
	switch {
	case slices.Contains(healthPorts, port):
		return configuredPort
	case len(healthPorts) > 0:
		return unsuitable
	case isConfigured && isServer:
		return configuredPort
	case isConfigured:
		return configuredPortOfOther
	case p.fdsHidden && len(clientPorts) > 0: // The settings name other ports, so this socket is probably another container's.
		return unsuitable
	case isUsual(port) && isServer:
		return usualPort
	case isUsual(port):
		return usualPortOfOther
	case s.db.MayTryPorts && surelyOwned && isServer && !slices.Contains(s.db.PeerPorts, port):
		return guessedPort
	case strconv.Itoa(int(port)) == s.db.TLSPort:
		return tlsPort
	case slices.Contains(s.ofCommand.clientPorts(s.db), port):
		return portOfCommand
	}
	return unsuitable
}

// dialAddresses returns the addresses at which a connection may reach a socket, and cannot reach any other socket.
func (s socketList) dialAddresses(socket tcpSocket) []netip.AddrPort {
	port := socket.address.Port()
	loopback4 := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port)
	loopback6 := netip.AddrPortFrom(netip.IPv6Loopback(), port)
	switch socket.address.Addr() {
	case netip.IPv4Unspecified():
		return []netip.AddrPort{loopback4}
	case netip.IPv6Unspecified():
		// /proc does not say whether a socket on [::] takes IPv4 too. It does not if another socket has the same port for IPv4.
		if slices.ContainsFunc(s.sockets, func(other tcpSocket) bool { return other.address.Port() == port && other.address.Addr().Is4() }) {
			return []netip.AddrPort{loopback6}
		}
		return []netip.AddrPort{loopback4, loopback6}
	}
	return []netip.AddrPort{socket.address}
}
