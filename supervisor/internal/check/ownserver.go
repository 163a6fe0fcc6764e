package check

import (
	"cmp"
	"context"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
)

// OwnServer makes the attempts that go to wherever the program's own server listens, one at a time.
type OwnServer struct {
	Search  *Locator
	Command model.PID
	Started probes.ProgramKeyring

	// A login is kept for as long as it works, since a server keeps its password when the file that it came from changes.
	login      *url.Userinfo
	loginWorks bool
	// socket, if set, is asked in place of a MariaDB's port. Many of its accounts get in only there.
	socket       *url.URL
	soughtSocket bool
	postmaster   postmaster
	// aimedAt names where the last attempt went.
	aimedAt atomic.Pointer[string]
}

func (s *OwnServer) ask(ctx context.Context) probes.Result {
	address := s.Search.Address(s.Command)
	if address == nil {
		return probes.Result{Detail: s.Search.Absence()}
	}
	var sleeps uint64
	if address.Scheme == "postgres" {
		sleeps = s.Search.Sleeps()
	}
	if s.postmaster.stillServes(sleeps) {
		return probes.Result{State: probes.Serving}
	}
	if keys := probes.KeyringOf(ctx); keys.Refused() && !s.soughtSocket {
		if s.socket, s.soughtSocket = s.Search.UnixAddress(), true; s.socket != nil {
			keys.Reset()
		}
	}
	result := s.askAt(ctx, cmp.Or(s.socket, address))
	if s.socket != nil && missed(ctx, result) { // A server can lose its socket's file, and be well.
		s.socket = nil
		result = s.askAt(ctx, address)
	}
	if result == (probes.Result{State: probes.Serving}) {
		s.postmaster.served(sleeps)
	}
	switch {
	case result.State != probes.NoAnswer:
		s.Search.Learn(Answered)
	case ctx.Err() != nil:
		s.Search.Learn(TimedOut)
	default:
		s.Search.Learn(Missed)
		s.soughtSocket = false
	}
	return result
}

func (s *OwnServer) askAt(ctx context.Context, address *url.URL) probes.Result {
	if !s.loginWorks {
		s.login = s.Started.For(strings.TrimSuffix(address.Scheme, "+unix"))
	}
	address.User = s.login
	probe, err := probes.Parse(address.String())
	if err != nil {
		return probes.Result{Detail: err.Error()}
	}
	s.aimedAt.Store(new(probe.String()))
	result := probe.Run(ctx)
	if result.State == probes.Serving {
		s.loginWorks = result.Detail == ""
	}
	return result
}

// missed reports whether an attempt found nothing there, as opposed to something slow.
func missed(ctx context.Context, result probes.Result) bool {
	return result.State == probes.NoAnswer && ctx.Err() == nil
}

// keyring returns a check's accounts for MariaDB. Those of the image are only for the preset's check.
func (c *Checker) keyring(check model.Check) *probes.Keyring {
	p, started := c.Program, &c.Own.Started
	if check.Ready && p.Effective.From("ready") == model.FromPreset || check.Live && p.Effective.From("live") == model.FromPreset || check.FindsServer {
		return &probes.Keyring{Own: started, DataDir: database.Find(p.Preset).DataDir(started.Args, started.Environ, p.Data.Dir)}
	}
	return &probes.Keyring{}
}

// movedTo returns the name of a check that has found its server elsewhere than its own name says, or "".
func (s *OwnServer) movedTo(check model.Check) string {
	if name := s.aimedAt.Load(); check.FindsServer && name != nil && *name != check.Name {
		return *name
	}
	return ""
}
