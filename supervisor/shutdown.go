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

// This file follows a server's shutdown in the server's own log and files. Before Linux 6.15 the exit status
// of a wrapper's child cannot be read, so those are the only evidence of whether the shutdown was clean.

const (
	// logPollInterval is how often a server's log is read for a line that candor waits for.
	logPollInterval = 100 * time.Millisecond
	// lastLineTimeout is how long after a server's end its last line may still be in a wrapper's pipe.
	lastLineTimeout = time.Second
)

// shutdownState is what a run keeps in order to tell how its servers shut down.
type shutdownState struct {
	byPID         map[model.PID]*datadir.ShutdownEvidence // for each server that is being followed
	lastServerEnd time.Time
	// cancelLastLineWait ends the wait for an ended server's last line, when another server has started or no process is left.
	cancelLastLineWait context.CancelFunc

	// unverified is the latest server's evidence, until that server has passed a check. Any goroutine may use it.
	unverified atomic.Pointer[datadir.ShutdownEvidence]
	verifier   background.SerialCaller
}

// newShutdownEvidence works out which log and files will show how a server ends. It reads none of them.
func (r *run) newShutdownEvidence(server model.Process) *datadir.ShutdownEvidence {
	const clockTick = 10 * time.Millisecond // A process's age may be too low by one tick.
	db := cmp.Or(r.preset, database.Recognise(server.Name, server.Args), &database.Database{})
	s := &datadir.ShutdownEvidence{
		Patterns: db.LogRules(), PID: server.PID, StartedAt: time.Now().Add(-server.Age - clockTick),
		Output: r.output.lines, PIDFile: r.cfg.Path(r.cfg.PIDFile),
	}
	// An entry point runs a temporary server and then execs the real one, whose process is thus older than the temporary one's lines.
	if s.StartedAt.Before(r.shutdown.lastServerEnd) {
		s.StartedAt = r.shutdown.lastServerEnd
	}
	args := slices.Concat(r.cfg.Command, server.Args) // Redis overwrites its own arguments with a process title.
	if log := r.evidence.serverLog; log != nil {
		s.LogFile.Pattern, s.LogFile.Index = log.Pattern, log.Index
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

// verifySources notes which of the latest server's log and files can be read while it lives, until a call finds it serving.
// It runs off the loop, before the machine gets a check's result, so the sources of a server that is ready have been verified.
func (s *shutdownState) verifySources(serving bool) {
	if evidence := s.unverified.Load(); evidence != nil {
		background.CallWithTimeout(&s.verifier, volumeTimeout, func() bool {
			evidence.NoteWorkingSources()
			return serving && s.unverified.CompareAndSwap(evidence, nil)
		})
	}
}

// inferShutdown tells the machine, from the background, how a server with an unknown exit status shut down.
func (l *loop) inferShutdown(r *run, end processEnd) {
	ctx, cancel := context.WithTimeout(r.ctx, lastLineTimeout)
	r.shutdown.cancelLastLineWait = cancel
	if l.childless || len(r.shutdown.byPID) > 0 {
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

// watchStoppingServer tells the machine, during a stop, when a server begins to shut down,
// and when one that was still starting has come up. The run's regular checks have ended by then.
func (l *loop) watchStoppingServer(e machine.WatchServer) {
	r := l.programs.of(e.Run).run
	evidence := r.shutdown.byPID[e.PID]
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
			if starting && evidence.Log(evidence.StartedAt, time.Time{}) == (database.LogSummary{Started: true}) {
				starting = false
				l.postEvent(machine.ServerReported{Run: e.Run, PID: e.PID})
			}
		}
	})
}

// watchForRefusedStop polls the output, during a stop, for a line in which the server refuses to stop, as Redis does when it
// cannot save. Such a stop may end in a SIGKILL that takes candor too, so the refusal has to be recorded before the ending.
func (l *loop) watchForRefusedStop(r *run) {
	output, signs, began := r.output, r.evidence.signs, time.Now()
	if output == nil || signs.RefusesStop == nil {
		return
	}
	l.background.Go(func() {
		for background.Sleep(r.ctx, logPollInterval, nil) {
			lines := output.lines(began)
			refusal := signs.FindStopRefusal(lines)
			if refusal == "" {
				continue
			}
			if found := signs.FindCause(lines, database.Failure{At: time.Now(), Stuck: true}); found.Cause != "" {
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
		l.recorder.StopRefused(quote.Redacted)
		l.terminationLog.StopRefused(name, quote)
		l.saveHistory()
	}
}
