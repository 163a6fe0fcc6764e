package supervisor

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// This file follows a server's shutdown in the server's own log and files. If the server is the child of a wrapper, such as a script,
// candor cannot read its exit status before Linux 6.15, so the log and the files are the only evidence of whether the shutdown was clean.

const (
	// logPollInterval is how often a server's log is read for a line that candor waits for.
	logPollInterval = 100 * time.Millisecond
	// lastLineTimeout is how long after a server's end its last line may still be in a wrapper's pipe.
	lastLineTimeout = time.Second
)

// shutdownState is what a run (one start of a program) keeps in order to tell how its servers shut down. A run may have several servers in
// turn, such as an entry point's temporary one and then the real one.
type shutdownState struct {
	evidenceByPID map[model.PID]*datadir.ShutdownEvidence // for each server whose exit is being watched
	lastServerEnd time.Time
	// cancelLastLineWait ends the wait for an ended server's last line, when another server has started or no process is left.
	cancelLastLineWait context.CancelFunc

	// notYetServing is the latest server's evidence, until that server has passed a check; then nil. Any goroutine may use it.
	notYetServing atomic.Pointer[datadir.ShutdownEvidence]
	sourceReader  background.SerialCaller // runs noteReadableSources one call at a time, as a volume may hang
}

// newShutdownEvidence works out which log and files will show how a server ends. It reads none of them.
func (r *run) newShutdownEvidence(server model.Process) *datadir.ShutdownEvidence {
	const clockTick = 10 * time.Millisecond // A process's age may be too low by one tick.
	db := cmp.Or(r.preset, database.Recognise(server.Name, server.Args), &database.Database{})
	s := &datadir.ShutdownEvidence{
		LogRules: db.LogRules(), PID: server.PID, StartedAt: time.Now().Add(-server.Age - clockTick),
		Output: r.output.lines, PIDFile: r.cfg.Path(r.cfg.PIDFile),
	}
	// An entry point may run a temporary server and then exec the real one, which inherits the entry point's age. Skip the first one's lines.
	if s.StartedAt.Before(r.shutdown.lastServerEnd) {
		s.StartedAt = r.shutdown.lastServerEnd
	}
	args := slices.Concat(r.cfg.Command, server.Args) // Redis overwrites its own arguments with a process title.
	if log := r.evidence.serverLog; log != nil {
		s.LogFile.Pattern, s.LogFile.IndexFile = log.Pattern, log.IndexFile
	} else if r.cfg.ServerLog != model.Off {
		s.LogFile.Pattern = cmp.Or(r.cfg.Path(db.OptionPath(db.LogOption, args)), server.OutputFile)
		r.evidence.inferredLog = s.LogFile.Pattern
	}
	if path := db.OptionPath(db.PIDFileOption, args); path != "" {
		s.PIDFile, s.RemovesPIDFile = r.cfg.Path(path), true
	}
	if filepath.Base(s.PIDFile) == "postmaster.pid" {
		s.PostgresDir = filepath.Dir(s.PIDFile)
	} else if db == database.Find("postgres") {
		s.PostgresDir = r.cfg.Path(db.DataDir(slices.Concat(server.Args, r.cfg.Command), r.command.Env, r.cfg.Data.Dir))
	}
	return s
}

// noteReadableSources notes whether the latest server's log and pid file can be seen while it lives, since only then does a missing
// shutdown line or pid file mean anything later. It is called in the background when the server is found and after each health check.
// serving says that the check passed; after one such call, further calls do nothing.
func (s *shutdownState) noteReadableSources(serving bool) {
	if evidence := s.notYetServing.Load(); evidence != nil {
		background.CallWithTimeout(&s.sourceReader, volumeTimeout, func() bool {
			evidence.NoteWorkingSources()
			return serving && s.notYetServing.CompareAndSwap(evidence, nil)
		})
	}
}

// inferShutdown tells the state machine whether a server with an unknown exit status shut down cleanly, going by its log and files.
// It polls in the background for up to lastLineTimeout, as the server's last log line may still be in a wrapper's pipe.
func (l *loop) inferShutdown(r *run, end processEnd) {
	ctx, cancel := context.WithTimeout(r.ctx, lastLineTimeout)
	r.shutdown.cancelLastLineWait = cancel
	if l.childless || len(r.shutdown.evidenceByPID) > 0 {
		cancel()
	}
	l.background.Go(func() {
		shutdown := exitcode.ShutdownUnknown
		defer func() { l.postEvent(machine.ShutdownEvidence{Run: r.id, PID: end.pid, Shutdown: shutdown}) }()
		for {
			lastTry := ctx.Err() != nil
			var final bool
			shutdown, final = end.evidence.Decide(end.inFiles, end.at)
			if final || lastTry {
				return
			}
			background.Sleep(ctx, logPollInterval/4, nil)
		}
	})
}

// watchStoppingServer tells the state machine, during a stop, when a server begins to shut down, and when one that was still starting has
// come up. It polls by itself, because the regular health checks end when a stop begins.
func (l *loop) watchStoppingServer(e machine.WatchServer) {
	r := l.programs.of(e.Run).run
	evidence := r.shutdown.evidenceByPID[e.PID]
	if evidence == nil {
		return
	}
	began := time.Now()
	ctx, cancel := context.WithCancel(r.ctx)
	if e.Starting {
		checker := l.newChecker(r)
		l.background.Go(func() {
			if checker.AwaitAnswer(ctx) {
				l.postEvent(machine.ServerReported{Run: e.Run, PID: e.PID})
			}
		})
	}
	l.background.Go(func() {
		defer cancel()
		for starting := e.Starting; background.Sleep(ctx, logPollInterval, nil); {
			if evidence.IsShuttingDown(began) {
				l.postEvent(machine.ServerReported{Run: e.Run, PID: e.PID, ShuttingDown: true})
				return
			}
			if starting && evidence.SummariseLog(evidence.StartedAt, time.Time{}) == (database.LogSummary{Started: true}) {
				starting = false
				l.postEvent(machine.ServerReported{Run: e.Run, PID: e.PID})
			}
		}
	})
}

// watchForRefusedStop polls the output, during a stop, for a line in which the server refuses to stop, as Redis does when it
// cannot save. The refusal is recorded at once, because such a stop may end in a SIGKILL of the whole container, candor included.
func (l *loop) watchForRefusedStop(r *run) {
	output, logRules, began := r.output, r.evidence.logRules, time.Now()
	if output == nil || logRules.RefusesStop == nil {
		return
	}
	l.background.Go(func() {
		for background.Sleep(r.ctx, logPollInterval, nil) {
			lines := output.lines(began)
			refusal := logRules.FindStopRefusal(lines)
			if refusal == "" {
				continue
			}
			if found := logRules.FindCause(lines, database.Failure{At: time.Now(), Stuck: true}); found.Cause != "" {
				refusal = found.Line // A line that says why the save failed is of more use.
			}
			quote := l.newQuoter(r).Quote(refusal)
			l.post(func() { l.recordRefusedStop(r, quote) })
			return
		}
	})
}

func (l *loop) recordRefusedStop(r *run, quote database.Quote) {
	if r.ctx.Err() != nil {
		return
	}
	name := r.cfg.Name
	r.evidence.refusedStop = true
	l.log.Print(model.Error, name, name+" refuses to stop, because it cannot save."+model.QuoteSentence(quote.Redacted)+
		" Mend that before KILL loses what is unsaved; under the preset's stop signal, candor goes on asking it")
	l.dispatch(machine.StopRefused{Run: r.id})
	if l.recorder.IsStopping() {
		l.recorder.RecordStopRefusal(quote.Redacted)
		l.terminationLog.WriteStopRefused(name, quote)
		l.saveHistory()
	}
}
