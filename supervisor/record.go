package supervisor

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/signals"
)

// openMark notes that a run of the main programs, or else of the first, is in progress.
func (l *loop) openMark() {
	run := &history.Run{}
	for _, p := range l.cfg.Programs {
		if p.Main {
			run.Programs = append(run.Programs, history.Open{Name: p.Name, StartedAt: time.Now().UTC(), NeverReady: p.HasReadyChecks()})
		}
	}
	if run.Programs == nil {
		run.Programs = []history.Open{{Name: l.cfg.Programs[0].Name, StartedAt: time.Now().UTC()}}
	}
	l.record().Run = run
}

// mark changes a copy of the mark, since a save may be reading the present one.
func (l *loop) mark(change func(*history.Run)) {
	run := *l.ledger.state.Run
	run.Programs = slices.Clone(run.Programs)
	change(&run)
	l.record().Run = &run
}

func (l *loop) unmark(name string) {
	l.mark(func(run *history.Run) {
		run.Programs = slices.DeleteFunc(run.Programs, func(open history.Open) bool { return open.Name == name })
	})
}

func (l *loop) markStopping(e lifecycle.Stopping) {
	l.mark(func(run *history.Run) { run.StoppingAt, run.StopDetail = time.Now().UTC(), e.Detail })
}

func (l *loop) started(e lifecycle.Started) {
	p := l.cfg.Programs[e.Run.Program]
	l.recordStart(control.Start{
		Open: history.Open{Name: p.Name, StartedAt: time.Now().UTC(), NeverReady: p.HasReadyChecks()}, Main: p.Main, First: e.First,
	})
}

func (l *loop) recordStart(start control.Start) {
	if l.nesting.outer != nil {
		l.nesting.outer.Report(control.Report{Started: &start})
	}
	l.record().Started(start.Open.Name, start.First)
	if start.Main {
		l.unmark(start.Open.Name)
		l.mark(func(run *history.Run) { run.Programs = append(run.Programs, start.Open) })
	}
}

func (l *loop) becameReady(id lifecycle.RunID) {
	p := l.programs[id.Program]
	close(p.run.ready)
	if l.ledger.state.DataDirs[p.cfg.Data.Dir] == history.Filling {
		l.record().SetData(p.cfg.Data.Dir, history.NoData) // the next look tells if there is any
	}
	l.markReady(p.cfg.Name)
}

func (l *loop) markReady(name string) {
	if i := slices.IndexFunc(l.ledger.state.Run.Programs, func(open history.Open) bool { return open.Name == name && open.NeverReady }); i >= 0 {
		l.mark(func(run *history.Run) { run.Programs[i].NeverReady = false })
	}
}

func (l *loop) ended(e lifecycle.Ended) {
	p := l.cfg.Programs[e.Run.Program]
	if e.Next != "" && p.Main && !l.ledger.state.Run.StoppingAt.IsZero() {
		l.mark(func(run *history.Run) { run.StoppingAt, run.StopDetail = time.Time{}, "" })
		l.noteRunning()
	}
	if e.Relayed {
		return
	}
	record := history.Record{NeverReady: e.NeverReady, Bystander: e.Bystander, Ending: history.Ending{
		Program: p.Name, Reason: e.Ending.Reason, ExitCode: &e.Ending.Code,
		StartedAt: e.StartedAt.UTC(), EndedAt: e.EndedAt.UTC(), Message: e.Ending.Message,
	}}
	if e.Ending.Signal != 0 {
		record.Signal = signals.Name(e.Ending.Signal)
	}
	l.recordEnd(control.End{Record: record, Last: e.Next == "" && p.Main})
}

func (l *loop) recordEnd(end control.End) {
	if l.nesting.outer != nil {
		l.nesting.outer.Report(control.Report{Ended: &end})
	}
	l.record().Ended(end.Record)
	if end.Last {
		l.unmark(end.Record.Program)
	}
}
