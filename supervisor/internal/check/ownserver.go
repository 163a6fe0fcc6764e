package check

import (
	"cmp"
	"context"
	"net/url"
	"sync/atomic"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
)

// OwnServer checks the database server that the supervised program runs, wherever that listens. It makes one attempt at a time.
type OwnServer struct {
	Locator *Locator
	// CommandPID is the process that candor started for the program.
	CommandPID model.PID
	// Launch is the program's arguments and environment, which give the user or password to log in with, as in POSTGRES_USER.
	Launch probes.Launch

	// login is the role or password from Launch. It is not read again while loginWorks: if the password came from a file that has changed
	// since, the running server still has the old password.
	login      *url.Userinfo
	loginWorks bool
	// unixSocket, if set, is used in place of a MariaDB's TCP port, because many accounts may log in only at the socket.
	unixSocket         *url.URL
	searchedUnixSocket bool
	postmaster         postmaster // lets some attempts on an idle Postgres skip the connection
	// lastCheckName is the name of the check that the last attempt ran, such as redis://127.0.0.1:7000.
	lastCheckName atomic.Pointer[string]
}

// ask makes one attempt, and tells the locator whether the server was at the address.
func (s *OwnServer) ask(ctx context.Context, keyring *probes.Keyring) model.CheckResult {
	address := s.Locator.address(s.CommandPID)
	if address == nil {
		return model.CheckResult{Detail: s.Locator.whyNotFound()}
	}
	var sleeps uint64
	if address.Scheme == "postgres" {
		sleeps = sleepCount(s.Locator.serverPID())
	}
	if s.postmaster.trySkip(sleeps) {
		return model.CheckResult{State: model.Serving}
	}
	if keyring.Refused() && !s.searchedUnixSocket {
		if s.unixSocket, s.searchedUnixSocket = s.Locator.alsoAtUnixSocket(), true; s.unixSocket != nil {
			keyring.Reset()
		}
	}
	result := s.askAt(ctx, cmp.Or(s.unixSocket, address), keyring)
	if s.unixSocket != nil && foundNoServer(ctx, result) { // The socket's file may have been deleted under a healthy server.
		s.unixSocket = nil
		result = s.askAt(ctx, address, keyring)
	}
	if result == (model.CheckResult{State: model.Serving}) {
		s.postmaster.recordServing(sleeps)
	}
	switch {
	case result.State != model.NoAnswer:
		s.Locator.recordOutcome(answered)
	case ctx.Err() != nil:
		s.Locator.recordOutcome(timedOut)
	default:
		s.Locator.recordOutcome(noServer)
		s.searchedUnixSocket = false
	}
	return result
}

func (s *OwnServer) askAt(ctx context.Context, address *url.URL, keyring *probes.Keyring) model.CheckResult {
	if !s.loginWorks {
		s.login = s.Launch.Userinfo(address.Scheme)
	}
	address.User = s.login
	check, err := probes.Parse(address.String())
	if err != nil {
		return model.CheckResult{Detail: err.Error()}
	}
	s.lastCheckName.Store(new(check.String()))
	result := keyring.Run(ctx, check)
	if result.State == model.Serving {
		s.loginWorks = result.Detail == "" // A server that refuses a login is Serving too, but with a detail.
	}
	return result
}

// foundNoServer reports whether an attempt failed before its timeout, so that the server is absent rather than slow.
func foundNoServer(ctx context.Context, result model.CheckResult) bool {
	return result.State == model.NoAnswer && ctx.Err() == nil
}

// movedTo returns lastCheckName if the server was found at another address than the default one that check.Name shows, or else "".
func (s *OwnServer) movedTo(check model.Check) string {
	if name := s.lastCheckName.Load(); check.FindsServer && name != nil && *name != check.Name {
		return *name
	}
	return ""
}
