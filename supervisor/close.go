package supervisor

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// logGrace is how long the last lines may wait for a stderr that nobody reads.
const logGrace = time.Second

// refuse is the end of a candor that could start nothing.
func (l *loop) refuse(why error) exitcode.Ending {
	l.log.Print(model.Error, "", why.Error())
	l.log.Flush(logGrace)
	return exitcode.Ending{Reason: exitcode.SpawnFailed, Code: config.BadSettingCode, Message: fmt.Sprintf("candor: %s: %v", exitcode.SpawnFailed, why)}
}

// close tells the verdict to everyone who has to know, and returns it with its whole message.
func (l *loop) close(verdict exitcode.Ending) exitcode.Ending {
	rec := l.recorder.RecordOf(verdict)
	if rec.LastLines == nil {
		rec.LastLines = l.relayedLines
	}
	if l.terminal != nil {
		l.terminal.Reclaim()
	}
	l.background.Survive(func() {
		l.terminationLog.Ended(rec)
		for _, p := range l.programs.list {
			p.awaitUnmarking()
		}
		if l.recorder.Source() == record.Disk {
			l.lastLookAtData()
		}
		l.recorder.Close()
		l.terminationLog.Flush()
		l.publish()
		l.drainOutput(verdict)
		if l.cfg.Frontend != nil {
			l.cfg.Frontend.Close()
		}
	})
	level, program := severity(verdict.Reason), ""
	if only := l.programs.only(); only != nil {
		program = only.cfg.Name
		if verdict.Reason == exitcode.Completed && !l.log.Used() {
			level = model.Debug // a plain command prints nothing of candor's
		}
	}
	limit := l.lingerFor(rec)
	if limit > 0 {
		l.log.Print(model.Info, program, "the container ends once /metrics has been scraped, or in "+text.Duration(limit)+"; --linger 0 ends it at once")
	}
	l.log.Ending(level, program, rec.Ending, "")
	l.log.Flush(logGrace)
	l.outer.Finish(verdict)
	if limit > 0 {
		l.linger(limit)
	}
	verdict.Message = rec.Message
	return verdict
}
