package supervisor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/supervisor/internal/record"
)

const (
	// logFlushTimeout is how long candor's last lines may wait for a stderr that nobody reads.
	logFlushTimeout = time.Second
	// autoLinger is the limit of --linger auto. It covers Prometheus's default interval between scrapes.
	autoLinger = 60 * time.Second
)

// abortStart logs why candor can start no program, and returns the container's ending.
func (l *loop) abortStart(why error) exitcode.Ending {
	l.log.Print(model.Error, "", why.Error())
	l.log.Flush(logFlushTimeout)
	message := fmt.Sprintf("candor: %s: %v", exitcode.SpawnFailed, why)
	return exitcode.Ending{Reason: exitcode.SpawnFailed, Code: config.BadSettingCode, Message: message}
}

// finalize runs after the loop. It writes the container's ending to the termination log,
// the history, the log and any outer candor, and returns the ending with its full message.
func (l *loop) finalize(verdict exitcode.Ending) exitcode.Ending {
	ending := l.recorder.RecordOf(verdict)
	if ending.LastLines == nil {
		ending.LastLines = l.relayedLines
	}
	if l.terminal != nil {
		l.terminal.Reclaim()
	}
	l.background.RunAndRecover(func() {
		l.terminationLog.Ended(ending)
		for _, p := range l.programs.list {
			p.awaitMarkRemoval()
		}
		if l.recorder.Source() == record.Disk {
			l.recordDataAtExit()
		}
		l.recorder.Close()
		l.terminationLog.Flush()
		l.publish()
		l.drainOutput(verdict)
		if l.cfg.Frontend != nil {
			l.cfg.Frontend.Close()
		}
	})
	level, program := logLevelOf(verdict.Reason), ""
	if only := l.programs.only(); only != nil {
		program = only.cfg.Name
		if verdict.Reason == exitcode.Completed && !l.log.HasLogged() {
			level = model.Debug // A plain command that succeeds gets no line from candor.
		}
	}
	limit := l.lingerLimit(ending)
	if limit > 0 {
		l.log.Print(model.Info, program,
			"the container ends once /metrics has been scraped, or in "+text.Duration(limit)+"; --linger 0 ends it at once")
	}
	l.log.PrintEnding(level, program, ending.Ending, "")
	l.log.Flush(logFlushTimeout)
	l.outer.SendFinalEnding(verdict)
	if limit > 0 {
		l.linger(limit)
	}
	verdict.Message = ending.Message
	return verdict
}

// lingerLimit returns the longest that the container's exit may wait for a scrape of /metrics. Without that wait,
// a server that fails as it starts is gone before Prometheus can scrape it, in every round of a crash loop.
func (l *loop) lingerLimit(ending model.EndingRecord) time.Duration {
	switch {
	case !ending.Reason.Failure() || l.cfg.Listen == "" || l.stopRequested:
		return 0
	case l.cfg.Linger != model.LingerAuto:
		return l.cfg.Linger
	case inKubernetes() && l.openedPortAtStart && l.childless && l.wouldGoUnscraped(ending):
		return autoLinger
	}
	return 0
}

// wouldGoUnscraped reports whether a program has failed to start, and no later container is likely to serve that in its metrics.
// A first failure is left to the next container, which has the history and may well start.
func (l *loop) wouldGoUnscraped(ending model.EndingRecord) bool {
	// With a single program the name need not match, since the ending may be that of a nested candor's program.
	failedToStart := slices.ContainsFunc(l.programs.list, func(p *program) bool {
		return p.failedToStart && (p.cfg.Name == ending.Program || l.programs.only() != nil)
	})
	return failedToStart && (!l.recorder.Persistent() || l.recorder.FailedTwice(ending.Program))
}

// linger waits for one more scrape or a stop signal. It releases the data directories first, so that another container need not wait.
func (l *loop) linger(limit time.Duration) {
	scraped := make(chan struct{})
	l.shared.AfterNextScrape(sync.OnceFunc(func() { close(scraped) }))
	if l.childless { // A leftover may still be writing to its data directory.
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
			if l.isStopSignal(sig) {
				return
			}
		}
	}
}
