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

// Locator is the search for the server of one run. It may hang with a volume, and is for one goroutine at a time.
type Locator struct {
	db            *database.Database
	args, environ []string
	otherPrograms func() []model.PID
	earlier       []socket
	earlierUnix   []unixSocket

	// The last attempt went to the Unix socket at path, or else to tried.
	path  string
	tried netip.AddrPort
	// holder is the topmost server that has the port of tried, if there is one.
	holder holder
	// outcome is how the attempt there went.
	outcome Outcome
	// known means that the server has answered there, and has not been missed since.
	known bool
	seen  []netip.AddrPort
}

// NewLocator must be called before the program starts, to note the sockets that cannot be its own.
func NewLocator(db *database.Database, args, environ []string, otherPrograms func() []model.PID) *Locator {
	s := &Locator{db: db, args: args, environ: environ, otherPrograms: otherPrograms}
	s.earlier, _ = listeningSockets()
	s.earlierUnix = s.unixSockets()
	return s
}

// Running is New for a server that may listen already.
func Running(db *database.Database, args, environ []string, otherPrograms func() []model.PID) *Locator {
	return &Locator{db: db, args: args, environ: environ, otherPrograms: otherPrograms}
}

// Fresh returns a search of the same run that has learnt nothing yet, for another goroutine. It keeps nil as it is.
func (s *Locator) Fresh() *Locator {
	if s == nil {
		return nil
	}
	return &Locator{db: s.db, args: s.args, environ: s.environ, otherPrograms: s.otherPrograms, earlier: s.earlier, earlierUnix: s.earlierUnix}
}

// Address returns where to ask next, or nil if the server listens nowhere yet. It reads /proc only until the server answers.
func (s *Locator) Address(command model.PID) *url.URL {
	switch {
	case !s.known && !s.search(command):
		return nil
	case s.path != "":
		return s.unixAddress(s.path)
	}
	return &url.URL{Scheme: s.db.Scheme, Host: s.tried.String()}
}

// search picks the next place to try, and reports whether there is one.
func (s *Locator) search(command model.PID) bool {
	s.path, s.seen, s.holder = "", nil, holder{}
	unixSockets := s.unixSockets() // first, because a server that has both opens its port first
	sockets, readable := listeningSockets()
	if !readable {
		s.tried = netip.MustParseAddrPort("127.0.0.1:" + s.db.Port)
		return true
	}
	if len(sockets)+len(unixSockets) == 0 {
		return false
	}
	holders := s.holders()
	look := scene{s.db, uint64(os.Geteuid()), holders, sockets, s.earlier}
	addresses, seen := look.choose()
	s.seen = seen
	if len(addresses) > 0 {
		s.tried = s.next(addresses)
		s.holder = look.serverAt(s.tried.Port())
		return true
	}
	for _, h := range holders {
		if path := s.socketOf(h, unixSockets); path != "" && s.isLasting(h, command, holders) {
			s.path = path
			return true
		}
	}
	return false
}

// next goes round the addresses. A port that was only slow is not tried by another
// address, which would leave a second connection waiting on the same server.
func (s *Locator) next(addresses []netip.AddrPort) netip.AddrPort {
	last := slices.Index(addresses, s.tried)
	if last < 0 {
		return addresses[0]
	}
	for _, address := range slices.Concat(addresses[last+1:], addresses[:last]) {
		if s.outcome != TimedOut || address.Port() != s.tried.Port() {
			return address
		}
	}
	return s.tried
}

// Outcome is how an attempt at an address went.
type Outcome uint8

const (
	Missed   Outcome = iota // nothing is there, or something else
	TimedOut                // a server that has answered there before is taken to be there still
	Answered
)

// Learn takes the outcome at the address that Address last returned.
func (s *Locator) Learn(outcome Outcome) {
	s.outcome, s.known = outcome, outcome == Answered || outcome == TimedOut && s.known
}

// Absence says why Address found nothing.
func (s *Locator) Absence() string {
	if len(s.seen) == 0 {
		return "nothing in this container listens yet on a TCP port"
	}
	const most = 4
	var list []string
	for _, address := range s.seen[:min(most, len(s.seen))] {
		list = append(list, address.String())
	}
	return "this container listens only on " + strings.Join(list, ", ")
}

// holders returns the program's processes. Orphans are among them, since a daemon is one.
func (s *Locator) holders() (list []holder) {
	survey := linux.Snapshot(model.SnapshotQuery{})
	foreign := map[model.PID]bool{}
	for _, pid := range s.otherPrograms() {
		for _, p := range survey.Processes {
			if p.PID == pid {
				foreign[p.Root] = true
			}
		}
	}
	for _, p := range survey.Processes {
		if !p.Zombie && !p.Dying && !foreign[p.Root] {
			list = append(list, inspect(p, s.environ))
		}
	}
	if survey.NoProc || linux.ProcUnreadable() != "" {
		list = append(list, holder{uid: anyone, opaque: true, settings: func() settings { return parseSettings(s.args, s.environ, nil) }})
	}
	return list
}

// OLD PACKAGE COMMENT, to be folded in:
// Package locate finds the address at which a program's own server takes clients.
//
// It goes by the sockets of candor's descendants, so that the server of another
// container in the pod is never mistaken for this one's. It does not try every port
// that it finds, because a stray connection can harm one that is meant for peers.
