package supervisor

import (
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// A server that fails as it starts is gone before Prometheus can scrape it, in every round
// of a crash loop. So candor lingers: it keeps its port open until the failure has been scraped.

// autoLinger covers Prometheus's default interval between scrapes.
const autoLinger = 60 * time.Second

// lingerFor returns the longest that the container's end may wait for a scrape.
func (l *loop) lingerFor(ending model.EndingRecord) time.Duration {
	switch {
	case !ending.Reason.Failure() || l.cfg.Listen == "" || l.stopRequested:
		return 0
	case l.cfg.Linger != model.LingerAuto:
		return l.cfg.Linger
	case inKubernetes() && l.openedPort && l.childless && l.wouldGoUnseen(ending):
		return autoLinger
	}
	return 0
}

// wouldGoUnseen reports whether a program has failed to start, and no later container is likely to serve that news.
// A first failure is left to the next container, which has the history, and may well start.
func (l *loop) wouldGoUnseen(ending model.EndingRecord) bool {
	// The failure of a nested candor's program is also that of the one command here.
	failedToStart := slices.ContainsFunc(l.programs.list, func(p *program) bool {
		return p.failedToStart && (p.cfg.Name == ending.Program || l.programs.only() != nil)
	})
	return failedToStart && (!l.recorder.Persistent() || l.recorder.FailedTwice(ending.Program))
}

// linger waits for one more scrape. Whoever requests a stop is not kept waiting, and nor is another container that wants the data.
func (l *loop) linger(limit time.Duration) {
	scraped := make(chan struct{})
	l.shared.AfterNextScrape(sync.OnceFunc(func() { close(scraped) }))
	if l.childless { // A process that is left may still be writing.
		l.background.Go(l.locks.Release)
	}
	timeout := time.After(limit)
	for {
		select {
		case <-scraped:
			return
		case <-timeout:
			return
		case sig := <-l.signals:
			if slices.Contains(l.cfg.StopOn, sig) {
				return
			}
		}
	}
}
