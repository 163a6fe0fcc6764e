package supervisor

import (
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/cause"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/nesting"
	"github.com/candor-init/candor/signals"
)

// saveHistory begins to save what is new. The last save is left to close.
func (l *loop) saveHistory() {
	if l.verdict == nil {
		l.recorder.Save()
	}
}

func (l *loop) recordStart(e lifecycle.Started) {
	p := l.programs.of(e.Run).cfg
	start := history.Start{
		Open: history.Open{Name: p.Name, StartedAt: time.Now().UTC(), NeverReady: p.HasReadyChecks()}, Main: p.Main,
		First: e.First && !l.removedAfterRunning[p.Name],
	}
	l.outer.Report(nesting.Report{Started: &start})
	l.recorder.Started(start)
}

func (l *loop) recordReady(p *program) {
	close(p.run.ready)
	if l.recorder.Data(p.cfg.Data.Dir) == history.Filling {
		l.recorder.SetData(p.cfg.Data.Dir, history.NoData) // the next look tells if there is any
	}
	l.recorder.Ready(p.cfg.Name)
}

func (l *loop) recordEnding(e lifecycle.Ended, account cause.Account) {
	p := l.programs.of(e.Run).cfg
	if e.Next != "" && p.Main && l.recorder.StopIsOver() {
		l.terminationLog.Running(l.programs.describe())
	}
	if e.Relayed {
		return
	}
	end := history.End{Last: e.Next == "" && p.Main, Record: history.Record{
		NeverReady: e.NeverReady, Bystander: e.Bystander, RefusedStop: account.RefusedStop, StopSeconds: e.StopTook.Seconds(),
		Ending: history.Ending{
			Program: p.Name, Reason: e.Ending.Reason, Cause: account.Cause, Quote: account.Quote, ExitCode: &e.Ending.Code,
			StartedAt: l.clock.Wall(e.StartedAt).UTC(), EndedAt: l.clock.Wall(e.EndedAt).UTC(), Message: e.Ending.Message,
		},
	}}
	if e.Ending.Signal != 0 {
		end.Record.Signal = signals.Name(e.Ending.Signal)
	}
	if db := databaseOf(p); db != nil && account.Cause != "" {
		end.Record.Database = db.Name
	}
	// An outer candor of an earlier release would serve the whole message on its port.
	reported := end
	reported.Record.Message = end.Record.Unquoted().Message
	l.outer.Report(nesting.Report{Ended: &reported})
	l.recorder.Ended(end)
}

// logEnding leaves the ending that ends the container to close, which logs it as the last line.
func (l *loop) logEnding(e lifecycle.Ended) {
	p := l.programs.of(e.Run).cfg
	if e.Next == "" && p.Main && l.programs.only() != nil {
		return
	}
	l.log.Ending(severity(e.Ending.Reason), p.Name, e.Ending, e.Next)
}

func severity(reason exitcode.Reason) model.Level {
	if reason.Failure() {
		return model.Error
	}
	return model.Info
}
