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

// This file opens the port of --listen. An image's ENTRYPOINT also runs one-off commands, such as backups and shells, often in the
// server's own pod. Each has its own candor with the same --listen, and the candor that runs the server has to get the port.

const (
	// serverHeadStart is how long a probable one-off command leaves the port to a server that starts beside it.
	// If the command is a server after all, its port opens this much later, too little to fail the kubelet's liveness probe.
	serverHeadStart = 5 * time.Second
	// serverPollInterval is how often, during the head start, candor looks whether its command has turned out to be a server.
	serverPollInterval = 250 * time.Millisecond
)

// claimPort opens the port of --listen, unless the command is probably a one-off. The caller runs serve in a goroutine, which serves the
// port, and first opens it if claimPort has not. serve is nil without --listen.
func (l *loop) claimPort() (serve func(), err error) {
	if l.cfg.Listen == "" {
		return nil, nil
	}
	role := database.SurelyServer
	if p := l.programs.only(); p != nil && !hasInferredPreset(p.cfg) {
		if db := cmp.Or(database.Find(p.cfg.Preset), database.OfImage(os.Environ())); db != nil {
			role = db.RoleOf(p.cfg.Command)
		}
	}
	if role == database.ProbablyOneOff {
		return l.servePortAfterHeadStart, nil
	}
	port, err := control.ClaimPort(l.cfg.Listen, role == database.SurelyServer)
	switch {
	case err == nil:
		l.openedPortAtStart = true
		return func() { l.servePort(port) }, nil
	case role == database.PerhapsServer && errors.Is(err, syscall.EADDRINUSE):
		return func() { l.retryPort(listenError(l.cfg.Listen, err).Error()) }, nil
	}
	return nil, listenError(l.cfg.Listen, err)
}

func listenError(address string, err error) error {
	return fmt.Errorf("cannot listen on %q (%w); choose a free port with --listen", address, err)
}

// servePort serves /metrics and the health probes. If this candor runs no database server, it gives the port up when another candor, which
// does run one, asks for it. It blocks for as long as it serves.
func (l *loop) servePort(port *control.Port) {
	l.background.Go(func() { port.ReleaseOnRequest(l.hasServer) })
	control.ServeHTTP(port, l.routes(), 10*time.Second, l.errorCounter(model.HTTPErrors))
	l.retryPort("the server in another container has asked for " + l.cfg.Listen)
}

// servePortAfterHeadStart opens the port after serverHeadStart, or as soon as the command turns out to be a server.
func (l *loop) servePortAfterHeadStart() {
	for waited := time.Duration(0); waited < serverHeadStart && !l.hasServer(); waited += serverPollInterval {
		if background.IsClosed(l.done) {
			return
		}
		time.Sleep(serverPollInterval)
	}
	if port, err := control.ClaimPort(l.cfg.Listen, l.hasServer()); err == nil {
		l.servePort(port)
	} else {
		l.retryPort(listenError(l.cfg.Listen, err).Error())
	}
}

// retryPort warns that candor has no port, and then tries to open it every second, but only while hasServer is true.
// A one-off command that retried would take the port from a server that restarts.
func (l *loop) retryPort(why string) {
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

// hasServer reports whether a program has passed its checks, which shows that it is a server. Any goroutine may call it.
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
