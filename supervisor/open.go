package supervisor

import (
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/web"
	"github.com/candor-init/candor/metrics"
	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/signals"
)

// open does what has to come before the first program. Whatever may hang is given a deadline.
func (l *loop) open() error {
	for _, warning := range l.cfg.Warnings {
		l.log.Print(model.Warn, "", warning)
	}
	if err := proc.Adopt(); err != nil {
		l.trouble(status.InternalErrors, "", fmt.Sprintf("cannot become a subreaper (%v), so orphans escape candor; run it as PID 1", err))
	}
	var port net.Listener
	if l.cfg.Listen != "" {
		var err error
		if port, err = web.Listen(l.cfg.Listen); err != nil {
			return fmt.Errorf("cannot listen on %q (%w); choose a free port with --listen", l.cfg.Listen, err)
		}
	}
	if l.cfg.Frontend != nil {
		if err := l.cfg.Frontend.Start(controls{l}); err != nil {
			return err
		}
	}
	l.watchMemory()
	socket, socketErr := control.Listen()
	// This waits for the subscription. A signal must not end candor once it has written that it runs.
	l.signals = signals.Receive()
	l.openHistory()
	l.openNotes()
	l.publish()
	threads := l.threadsNeeded()
	l.settle = sync.OnceFunc(func() {
		if l.cfg.ShrinkRuntime {
			proc.ShrinkRuntime()
		}
		proc.ReserveThreads(threads)
	})
	if socketErr != nil {
		l.trouble(status.ControlErrors, "", fmt.Sprintf("cannot open the local socket (%v), so candor status, probe and hold will not work; the program is not affected", socketErr))
	} else {
		l.background(func() { control.Serve(socket, controls{l}, l.background, l.counter(status.ControlErrors)) })
	}
	if port != nil {
		l.background(func() { web.Serve(port, l.routes(), 10*time.Second, l.counter(status.HTTPErrors)) })
	}
	return nil
}

func (l *loop) routes() http.Handler {
	feed := status.FeedOf(l.board)
	scrape, health := metrics.Handler(feed), probes.Handler(feed)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/metrics" {
			scrape.ServeHTTP(w, r)
		} else {
			health.ServeHTTP(w, r)
		}
	})
}

func (l *loop) watchMemory() {
	memory := l.board.Memory
	if memory == nil {
		return
	}
	l.oomKills = memory.OOMKills()
	l.machine.Step(time.Now(), lifecycle.MemoryRead{Limit: memory.Limit()})
	seen := l.oomKills
	l.background(func() {
		memory.Watch(seen, func() { l.post(l.countOOMKills) })
	})
}

// threadsNeeded is the most threads that may run or block at once.
func (l *loop) threadsNeeded() int {
	const always = 6 // the loop, the poller, wait, the OOM watch, the log and a survey
	const most = 24
	n := always
	for _, blocks := range []bool{l.ledger.store != nil || l.ledger.failing, l.notes.path != "", l.cfg.Listen != "", l.cfg.Listen != ""} {
		if blocks {
			n++
		}
	}
	if l.cfg.Frontend != nil {
		n += 4
	}
	for _, p := range l.cfg.Programs {
		if n += len(p.Checks); p.PIDFile != "" {
			n++
		}
	}
	return min(n, most)
}
