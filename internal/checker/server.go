package checker

import (
	"context"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/candor-init/candor/internal/locate"
	"github.com/candor-init/candor/internal/login"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/probes"
)

// OwnServer makes the attempts that go to wherever the program's own server listens, one at a time.
type OwnServer struct {
	Search  *locate.Server
	Command process.PID
	Started login.Program

	// A login is kept for as long as it works, since a server keeps its password when the file that it came from changes.
	login      *url.Userinfo
	loginWorks bool
	// aimedAt names where the last attempt went.
	aimedAt atomic.Pointer[string]
}

func (s *OwnServer) ask(ctx context.Context) probes.Result {
	address := s.Search.Address(s.Command)
	if address == nil {
		return probes.Result{Detail: s.Search.Absence()}
	}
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
	switch {
	case result.State != probes.NoAnswer:
		s.Search.Learn(locate.Answered)
	case ctx.Err() != nil:
		s.Search.Learn(locate.TimedOut)
	default:
		s.Search.Learn(locate.Missed)
	}
	return result
}

// movedTo returns the name of a check that has found its server elsewhere than its own name says, or "".
func (s *OwnServer) movedTo(check model.Check) string {
	if name := s.aimedAt.Load(); check.FindsServer && name != nil && *name != check.Name {
		return *name
	}
	return ""
}
