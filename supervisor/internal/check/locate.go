package check

import (
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// Locator finds the address at which a program's database server listens, during one run (one start) of that program.
// Its methods read files, so a hung volume may block them. They are for one goroutine at a time.
type Locator struct {
	db            *database.Database
	args, environ []string // the command line and the environment with which candor starts the program
	// otherProgramPIDs returns a process of each of the container's other programs, whose sockets do not count.
	otherProgramPIDs func() []model.PID
	// preexisting and preexistingUnix listened before the program started, and so are not its own.
	preexisting     []tcpSocket
	preexistingUnix []unixSocket

	// The last attempt (one execution of the health check) went to the Unix socket at unixPath or, if that is empty, to tcpAddress.
	unixPath   string
	tcpAddress netip.AddrPort
	// server is the server process that listens at tcpAddress (the parent, if several do), or the zero process.
	server      process
	lastOutcome outcome
	// confirmed means that the server has answered at the last address, and that no attempt since has found it absent.
	confirmed bool
	// bound is every TCP address on which the last search saw the program listen.
	bound []netip.AddrPort
}

// outcome is how an attempt at an address went.
type outcome uint8

const (
	noServer outcome = iota // Nothing listens at the address, or something other than the server does.
	timedOut
	answered
)

// NewLocator must be called before the program starts, to note the sockets that cannot be the program's own.
func NewLocator(db *database.Database, args, environ []string, otherProgramPIDs func() []model.PID) *Locator {
	l := NewLocatorAfterStart(db, args, environ, otherProgramPIDs)
	l.preexisting, _ = listeningTCPSockets()
	l.preexistingUnix = l.listeningUnixSockets()
	return l
}

// NewLocatorAfterStart returns a Locator for a server that may be listening already, and so does not rule out the sockets
// that exist at the time of the call.
func NewLocatorAfterStart(db *database.Database, args, environ []string, otherProgramPIDs func() []model.PID) *Locator {
	return &Locator{db: db, args: args, environ: environ, otherProgramPIDs: otherProgramPIDs}
}

// CloneUnsearched returns a Locator for the same run that has found nothing yet, for use by another goroutine. For nil it returns nil.
func (l *Locator) CloneUnsearched() *Locator {
	if l == nil {
		return nil
	}
	fresh := NewLocatorAfterStart(l.db, l.args, l.environ, l.otherProgramPIDs)
	fresh.preexisting, fresh.preexistingUnix = l.preexisting, l.preexistingUnix
	return fresh
}

// Listening reports whether the server has a TCP port for clients, and whether that is exposed beyond loopback. It makes no connection.
func (l *Locator) Listening() (listens, exposed bool) {
	sockets, _ := listeningTCPSockets()
	isNew := func(socket tcpSocket) bool { return !slices.Contains(l.preexisting, socket) }
	if !slices.ContainsFunc(sockets, isNew) {
		return false, false
	}
	addresses, bound := l.withProcesses(sockets).choose()
	exposed = slices.ContainsFunc(bound, func(b netip.AddrPort) bool {
		forClients := slices.ContainsFunc(addresses, func(address netip.AddrPort) bool { return address.Port() == b.Port() })
		return forClients && !b.Addr().IsLoopback()
	})
	return len(addresses) > 0, exposed
}

// address returns where the next attempt should go, or nil if the server listens nowhere yet. command is the process that candor started.
// Once the server has answered, its address is reused without a search of /proc.
func (l *Locator) address(command model.PID) *url.URL {
	switch {
	case !l.confirmed && !l.search(command):
		return nil
	case l.unixPath != "":
		return l.unixURL(l.unixPath)
	}
	return &url.URL{Scheme: l.db.Scheme, Host: l.tcpAddress.String()}
}

// recordOutcome notes how the attempt at the last address went. A timeout does not undo confirmed, since the server is just slow.
func (l *Locator) recordOutcome(result outcome) {
	l.lastOutcome = result
	l.confirmed = result == answered || result == timedOut && l.confirmed
}

// serverPID returns the process that has answered at a TCP port, or 0 if that is unknown.
func (l *Locator) serverPID() model.PID {
	if !l.confirmed {
		return 0
	}
	return l.server.pid
}

// whyNotFound returns the failure message for an attempt for which no address was found.
func (l *Locator) whyNotFound() string {
	if len(l.bound) == 0 {
		return "nothing in this container listens yet on a TCP port"
	}
	const maxListed = 4
	var list []string
	for _, address := range l.bound[:min(maxListed, len(l.bound))] {
		list = append(list, address.String())
	}
	return "this container listens only on " + strings.Join(list, ", ")
}

// search sets tcpAddress or unixPath to the next address to try, and reports whether there is one. A Unix socket is the last resort.
func (l *Locator) search(command model.PID) bool {
	l.unixPath, l.bound, l.server = "", nil, process{}
	// A server opens its TCP port before its Unix socket. So read the Unix sockets first, or a starting server could seem to have no port.
	unixSockets := l.listeningUnixSockets()
	sockets, readable := listeningTCPSockets()
	if !readable {
		l.tcpAddress = netip.MustParseAddrPort("127.0.0.1:" + l.db.Port)
		return true
	}
	if len(sockets)+len(unixSockets) == 0 {
		return false
	}
	list := l.withProcesses(sockets)
	addresses, bound := list.choose()
	l.bound = bound
	if len(addresses) > 0 {
		l.tcpAddress = l.nextAddress(addresses)
		l.server = list.serverAt(l.tcpAddress.Port())
		return true
	}
	for _, p := range list.processes {
		if path := l.unixSocketOf(p, unixSockets); path != "" && l.isFinalServer(p, command, list.processes) {
			l.unixPath = path
			return true
		}
	}
	return false
}

// nextAddress returns the address after the last one tried, round robin. After a timeout it skips other addresses
// with the same port, since trying one would leave a second connection waiting on the same server.
func (l *Locator) nextAddress(addresses []netip.AddrPort) netip.AddrPort {
	last := slices.Index(addresses, l.tcpAddress)
	if last < 0 {
		return addresses[0]
	}
	for _, address := range slices.Concat(addresses[last+1:], addresses[:last]) {
		if l.lastOutcome != timedOut || address.Port() != l.tcpAddress.Port() {
			return address
		}
	}
	return l.tcpAddress
}

// withProcesses pairs sockets with the program's processes from /proc. Orphans count as the program's, since a
// server that has daemonised is an orphan.
func (l *Locator) withProcesses(sockets []tcpSocket) socketList {
	s := socketList{db: l.db, candorUID: uint64(os.Geteuid()), sockets: sockets, preexisting: l.preexisting}
	s.ofCommand = parseSettings(l.args, l.environ, nil)
	tree := linux.TakeSnapshot(model.SnapshotQuery{})
	others, otherRoots := l.otherProgramPIDs(), map[model.PID]bool{}
	for _, p := range tree.Processes {
		if slices.Contains(others, p.PID) {
			otherRoots[p.Root] = true
		}
	}
	for _, p := range tree.Processes {
		if !p.Zombie && !p.Dying && !otherRoots[p.Root] {
			s.processes = append(s.processes, readProcess(l.db, p, l.environ))
		}
	}
	if tree.NoProc || linux.WhyProcIsUnreadable() != "" {
		// One stand-in takes the place of all the processes that candor cannot see.
		ofCommand := func() settings { return s.ofCommand }
		s.processes = append(s.processes, process{uid: anyUID, fdsHidden: true, settings: ofCommand})
	}
	return s
}
