package supervisor

import (
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// saveHistory begins to save what is new. The last save is left to close.
func (l *loop) saveHistory() {
	if l.verdict == nil {
		l.recorder.Save()
	}
}

func (l *loop) recordStart(e machine.Started) {
	p := l.programs.of(e.Run).cfg
	start := model.ProgramStart{
		Open: model.OpenRun{Name: p.Name, StartedAt: time.Now().UTC(), NeverReady: p.HasReadyChecks()}, Main: p.Main,
		First: e.First && !l.removedAfterRunning[p.Name],
	}
	l.outer.Report(control.Report{Started: &start})
	l.recorder.Started(start)
}

func (l *loop) recordReady(p *program) {
	close(p.run.ready)
	if l.recorder.Data(p.cfg.Data.Dir) == model.DataFilling {
		l.recorder.SetData(p.cfg.Data.Dir, model.NoData) // the next look tells if there is any
	}
	l.recorder.Ready(p.cfg.Name)
}

func (l *loop) recordEnding(e machine.Ended, account record.Account) {
	p := l.programs.of(e.Run)
	last, reason := e.Next == "" && p.cfg.Main, e.Ending.Reason
	rec := model.EndingRecord{
		Ending: model.Ending{
			Program: p.cfg.Name, Reason: reason, Cause: account.Cause, Quote: account.Quote.Redacted,
			StartedAt: l.clock.Wall(e.StartedAt).UTC(), EndedAt: l.clock.Wall(e.EndedAt).UTC(),
		},
		Evidence: account.Evidence(e.Ending), KnownQuote: account.Quote.Known, LastLines: account.LastLines,
		NeverReady: e.NeverReady, Bystander: e.Bystander, StopSeconds: e.StopTook.Seconds(),
		Advice: account.Advice, RefusedStop: account.RefusedStop, StraySignal: e.Ending.Story.StraySignal,
		AnotherDisk: account.Cause == model.DiskFull && account.Volume.HasRoom(),
	}
	rec.SetCode(e.Ending)
	if e.Ending.Signal != 0 {
		rec.Signal = signals.Name(e.Ending.Signal)
	}
	if record.EndedByItself(reason) {
		rec.LogCommand = model.LogCommand(inKubernetes(), last)
	}
	if reason == exitcode.Unhealthy && p.run != nil && p.run.activity.Load() != nil {
		rec.Activity = *p.run.activity.Load()
	}
	if db := databaseOf(p.cfg); db != nil && account.Cause != "" {
		rec.Database = db.Name
	}
	l.outer.Report(control.Report{Ended: &model.ProgramEnd{Record: rec, Last: last}})
	l.recorder.Ended(model.ProgramEnd{Record: rec, Last: last})
}

func severity(reason exitcode.Reason) model.Level {
	if reason.Failure() {
		return model.Error
	}
	return model.Info
}
