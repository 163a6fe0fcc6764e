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
	// autoLingerLimit is how long --linger auto delays the exit for a scrape of /metrics. It covers Prometheus's default interval.
	autoLingerLimit = 60 * time.Second
)

// abortStart logs why candor can start no program, and returns the container's ending.
func (l *loop) abortStart(why error) exitcode.Ending {
	l.log.Print(model.Error, "", why.Error())
	l.log.Flush(logFlushTimeout)
	message := fmt.Sprintf("candor: %s: %v", exitcode.SpawnFailed, why)
	return exitcode.Ending{Reason: exitcode.SpawnFailed, Code: config.BadSettingCode, Message: message}
}

// finalize runs once every program has ended. It writes how the container ended to Kubernetes's termination log, to the history (the record
// that outlives the container) and to candor's log. It reports that ending to any candor that this one runs under, and returns the ending
// with its full message.
func (l *loop) finalize(finalEnding exitcode.Ending) exitcode.Ending {
	ending := l.recorder.RecordOf(finalEnding)
	if ending.LastLines == nil {
		ending.LastLines = l.linesBeforeNestedFailure
	}
	if l.terminal != nil {
		l.terminal.Reclaim()
	}
	l.background.RunAndRecover(func() {
		l.terminationLog.WriteFinal(ending)
		for _, p := range l.programs.list {
			p.awaitSetupMarkerRemoval()
		}
		if l.recorder.LoadState() == record.Loaded {
			l.recordDataAtExit()
		}
		l.recorder.Close()
		l.terminationLog.Flush()
		l.publish()
		l.flushOutputAtExit(finalEnding)
		if l.cfg.Frontend != nil {
			l.cfg.Frontend.Close()
		}
	})
	level, program := logLevelOf(finalEnding.Reason), ""
	if only := l.programs.only(); only != nil {
		program = only.cfg.Name
		if finalEnding.Reason == exitcode.Completed && !l.log.HasLogged() {
			level = model.Debug // A command that succeeds, and of which candor has logged nothing, ends as silently as without candor.
		}
	}
	limit := l.lingerLimit(ending)
	if limit > 0 {
		l.log.Print(model.Info, program,
			"the container ends once /metrics has been scraped, or in "+text.Duration(limit)+"; --linger 0 ends it at once")
	}
	l.log.PrintEnding(level, program, ending.Ending, "")
	l.log.Flush(logFlushTimeout)
	l.outer.SendFinalEnding(finalEnding)
	if limit > 0 {
		l.linger(limit)
	}
	finalEnding.Message = ending.Message
	return finalEnding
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
		return autoLingerLimit
	}
	return 0
}

// wouldGoUnscraped reports whether a program has failed to start, and no later container is likely to show that in its metrics:
// either the history does not outlive this container, or this is the second failure in a row, so the next will probably fail too.
func (l *loop) wouldGoUnscraped(ending model.EndingRecord) bool {
	// If there is only one program, accept any ending.Program. That program may have started a second candor, which reports endings under its
	// own programs' names.
	failedToStart := slices.ContainsFunc(l.programs.list, func(p *program) bool {
		return p.failedToStart && (p.cfg.Name == ending.Program || l.programs.only() != nil)
	})
	return failedToStart && (!l.recorder.Persistent() || l.recorder.FailedTwice(ending.Program))
}

// linger waits up to limit for one more scrape or a stop signal. It first unlocks the data directories for the next container.
func (l *loop) linger(limit time.Duration) {
	scraped := make(chan struct{})
	l.shared.AfterNextScrape(sync.OnceFunc(func() { close(scraped) }))
	if l.childless { // While candor still has a child, the locks stay, as that process may be writing data.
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
