package check

import (
	"cmp"
	"net/netip"
	"slices"
	"sort"
	"strconv"

	"github.com/candor-init/candor/internal/database"
)

// scene is one look at the container.
type scene struct {
	db      *database.Database
	ownUID  uint64
	holders []holder
	sockets []socket
	earlier []socket // those that listened before the program started
}

// rank says why a socket may be the one for clients, the best reason first.
type rank uint8

const (
	named       rank = iota // the server's settings name its port
	usual                   // it has the database's usual port
	guessed                 // the server has it, and may safely be asked there
	namedBeside             // as named, but it may be another program's, such as a pooler's or an exporter's
	usualBeside
	unfit
)

// choose returns the addresses to try, the likeliest first, and all on which the program was seen to listen.
func (s scene) choose() (addresses, seen []netip.AddrPort) {
	best, chosen := unfit, []socket(nil)
	for _, h := range s.holders {
		var given settings
		for _, candidate := range s.sockets {
			if !s.holds(h, candidate) {
				continue
			}
			if given == nil {
				given = h.settings()
			}
			seen = append(seen, candidate.address)
			r := s.rank(h, candidate.address.Port(), given)
			if r < best {
				best, chosen = r, nil
			}
			if r == best && r != unfit && !slices.Contains(chosen, candidate) {
				chosen = append(chosen, candidate)
			}
		}
	}
	for _, candidate := range chosen {
		addresses = append(addresses, s.waysTo(candidate)...)
	}
	// Of two ports the lower is for clients, as with Redis's cluster bus. Loopback is the address that servers trust most.
	return sorted(addresses), sorted(seen)
}

func sorted(addresses []netip.AddrPort) []netip.AddrPort {
	distance := func(address netip.AddrPort) int {
		if address.Addr().IsLoopback() {
			return 0
		}
		return 1
	}
	sort.Slice(addresses, func(i, j int) bool {
		a, b := addresses[i], addresses[j]
		return cmp.Or(cmp.Compare(a.Port(), b.Port()), distance(a)-distance(b), a.Compare(b)) < 0
	})
	return slices.Compact(addresses)
}

// serverAt returns the topmost server that has a port, or no holder if that is another program's, such as a pooler's.
func (s scene) serverAt(port uint16) holder {
	for _, h := range s.holders {
		for _, candidate := range s.sockets {
			if candidate.address.Port() == port && s.db.IsServer(h.name) && s.holds(h, candidate) {
				return h
			}
		}
	}
	return holder{}
}

// holds takes a process whose descriptors are hidden to hold what its user has opened since the program started.
func (s scene) holds(h holder, candidate socket) bool {
	if h.opaque {
		return (h.uid == candidate.uid || h.uid == anyone) && !slices.Contains(s.earlier, candidate)
	}
	return slices.Contains(h.inodes, candidate.inode)
}

func (s scene) rank(h holder, port uint16, given settings) rank {
	isUsual := func(port uint16) bool { return strconv.Itoa(int(port)) == s.db.Port }
	namedPorts, healthPorts := given.clientPorts(s.db), given.ports(s.db, s.db.HealthPortSettings)
	// Of several listeners that all take clients, the usual one is the least likely to demand a certificate.
	passedOver := !s.db.MayTryPorts && !isUsual(port) && slices.ContainsFunc(namedPorts, isUsual)
	// The containers of a pod often share one user, so a socket of candor's own user says too little to guess by.
	surelyHeld := !h.opaque || h.uid != s.ownUID
	isNamed, isServer := slices.Contains(namedPorts, port) && !passedOver, s.db.IsServer(h.name) || len(s.db.Processes) == 0
	switch {
	case slices.Contains(healthPorts, port):
		return named
	case len(healthPorts) > 0:
		return unfit
	case isNamed && isServer:
		return named
	case isNamed:
		return namedBeside
	case h.opaque && len(namedPorts) > 0: // the named port is yet to open, so this is probably a neighbour's
		return unfit
	case isUsual(port) && isServer:
		return usual
	case isUsual(port):
		return usualBeside
	case s.db.MayTryPorts && surelyHeld && isServer && !slices.Contains(s.db.PeerPorts, port):
		return guessed
	}
	return unfit
}

// waysTo returns the addresses that may reach a socket, and no other.
func (s scene) waysTo(target socket) []netip.AddrPort {
	port := target.address.Port()
	four, six := netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), port), netip.AddrPortFrom(netip.IPv6Loopback(), port)
	switch target.address.Addr() {
	case netip.IPv4Unspecified():
		return []netip.AddrPort{four}
	case netip.IPv6Unspecified():
		// The table does not say whether it takes IPv4 too, but it does not if another socket has that.
		if slices.ContainsFunc(s.sockets, func(other socket) bool { return other.address.Port() == port && other.address.Addr().Is4() }) {
			return []netip.AddrPort{six}
		}
		return []netip.AddrPort{four, six}
	}
	return []netip.AddrPort{target.address}
}
