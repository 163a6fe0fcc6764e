package supervisor

import (
	"slices"
	"sync"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// logGrace is how long the last lines may wait for a stderr that nobody reads.
const logGrace = time.Second

// close tells the verdict to everyone who has to know, and returns its code.
func (l *loop) close(verdict exitcode.Ending) int {
	if l.terminal != nil {
		l.terminal.Reclaim()
	}
	l.survive(func() {
		l.note(verdict.Message)
		l.closeHistory()
		l.awaitNote()
		l.publish()
		if l.cfg.Frontend != nil {
			l.cfg.Frontend.Close()
		}
	})
	level, program := severity(verdict.Reason), ""
	if len(l.programs) == 1 {
		program = l.cfg.Programs[0].Name
		if verdict.Reason == exitcode.Completed && !l.log.Used() {
			level = model.Debug // a plain command prints nothing of candor's
		}
	}
	l.log.Ending(level, program, verdict, "")
	l.log.Flush(logGrace)
	if l.nesting.outer != nil {
		l.nesting.outer.Finish(verdict)
	}
	if verdict.Reason.Failure() && l.cfg.Linger > 0 && l.cfg.Listen != "" {
		l.linger()
	}
	return verdict.Code
}

// linger keeps the port open for one more scrape, which a stop request cuts short.
func (l *loop) linger() {
	scraped := make(chan struct{})
	l.board.AfterNextScrape(sync.OnceFunc(func() { close(scraped) }))
	for timeout := time.After(l.cfg.Linger); ; {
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
