package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/metrics"
	"github.com/candor-init/candor/probes"
)

// An image's ENTRYPOINT also runs its backups and its shells, often in the server's own
// pod, and all of them are told to open the same port. It belongs to the server.

const (
	// headStart is what a command that is probably no server leaves to one that starts beside it.
	// It is well within the time that the kubelet takes to give up on a liveness probe.
	headStart = 5 * time.Second
	portPoll  = 250 * time.Millisecond
)

// claimPort opens the port of --listen, and returns the work of serving it, or nil if there is none.
func (l *loop) claimPort() (serve func(), err error) {
	if l.cfg.Listen == "" {
		return nil, nil
	}
	role := database.SurelyServer
	if p := l.programs.only(); p != nil && p.cfg.Effective.From("preset") != model.FromPreset {
		if db := cmp.Or(database.Find(p.cfg.Preset), database.OfImage(os.Environ())); db != nil {
			role = db.RoleOf(p.cfg.Command)
		}
	}
	if role == database.ProbablyOneOff {
		return l.servePortLater, nil
	}
	port, err := control.ClaimPort(l.cfg.Listen, role == database.SurelyServer)
	switch {
	case err == nil:
		l.openedPort = true
		return func() { l.servePort(port) }, nil
	case role == database.PerhapsServer && errors.Is(err, syscall.EADDRINUSE):
		return func() { l.servePortOnceReady(l.cannotListen(err)) }, nil
	}
	return nil, errors.New(l.cannotListen(err))
}

func (l *loop) cannotListen(err error) string {
	return fmt.Sprintf("cannot listen on %q (%v); choose a free port with --listen", l.cfg.Listen, err)
}

func (l *loop) servePort(port *control.Port) {
	l.background.Go(func() { port.YieldUnless(l.hasServer) })
	control.ServeHTTP(port, l.routes(), 10*time.Second, l.counter(model.HTTPErrors))
	l.servePortOnceReady("the server in another container has asked for " + l.cfg.Listen)
}

// servePortLater waits out the head start, unless the command turns out to be a server first.
func (l *loop) servePortLater() {
	for waited := time.Duration(0); waited < headStart && !l.hasServer(); waited += portPoll {
		if background.IsClosed(l.done) {
			return
		}
		time.Sleep(portPoll)
	}
	if port, err := control.ClaimPort(l.cfg.Listen, l.hasServer()); err == nil {
		l.servePort(port)
	} else {
		l.servePortOnceReady(l.cannotListen(err))
	}
}

// servePortOnceReady goes without the port, and tries again only while the command is a server.
// A one-off that tried again would take the port from a server that restarts.
func (l *loop) servePortOnceReady(why string) {
	l.log.Print(model.Warn, "", "going on without the port, since this command may be a one-off beside the server: "+why)
	for !background.IsClosed(l.done) {
		time.Sleep(time.Second)
		if !l.hasServer() {
			continue
		}
		if port, err := control.ClaimPort(l.cfg.Listen, true); err == nil {
			l.log.Print(model.Info, "", "listening on "+l.cfg.Listen+" now")
			l.servePort(port)
			return
		}
	}
}

// hasServer reports whether the checks have found a server.
func (l *loop) hasServer() bool {
	return slices.ContainsFunc(l.shared.Latest.Load().Programs, func(p model.ProgramStatus) bool {
		return p.State == model.Running && len(p.Checks) > 0
	})
}

func (l *loop) routes() http.Handler {
	feed := model.FeedOf(l.shared)
	scrape, health := metrics.Handler(feed), probes.Handler(feed)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			scrape.ServeHTTP(w, r)
		} else {
			health.ServeHTTP(w, r)
		}
	})
}
