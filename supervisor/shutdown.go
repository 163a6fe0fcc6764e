package supervisor

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// Before Linux 6.15 the exit status of a wrapper's child cannot be read. This file asks the database itself.

const (
	// logPoll is how often a server's log is read for a line that candor waits for.
	logPoll = 100 * time.Millisecond
	// lastLineWait is how long after a server's end its last line may come.
	lastLineWait = time.Second
)

// newShutdown names the sources of one server's evidence. It reads none of them.
func (r *run) newShutdown(server model.Process) *datadir.ShutdownEvidence {
	const tick = 10 * time.Millisecond // by which its age may be too low
	db := cmp.Or(database.Find(r.cfg.Preset), database.Recognise(server.Name, server.Args), &database.Database{})
	s := &datadir.ShutdownEvidence{Signs: db.Signs(), PID: server.PID, Born: time.Now().Add(-server.Age - tick), Output: r.output.lines, PIDFile: r.cfg.Path(r.cfg.PIDFile)}
	if s.Born.Before(r.serverEndedAt) {
		s.Born = r.serverEndedAt // It was a script until then, which has run a temporary server.
	}
	args := slices.Concat(r.cfg.Command, server.Args) // Redis writes a title over its own.
	if log := r.witness.log; log != nil {
		s.LogFile.Pattern, s.LogFile.Index = log.Pattern, log.Index
	} else if r.cfg.ServerLog != model.Off {
		s.LogFile.Pattern = cmp.Or(r.cfg.Path(db.FileOf(db.LogOption, args)), server.OutputFile)
		r.witness.ownLog = s.LogFile.Pattern
	}
	if path := db.FileOf(db.PIDFileOption, args); path != "" {
		s.PIDFile, s.RemovesPIDFile = r.cfg.Path(path), true
	}
	if filepath.Base(s.PIDFile) == "postmaster.pid" {
		s.PostgresDir = filepath.Dir(s.PIDFile)
	} else if db == database.Find("postgres") {
		s.PostgresDir = r.cfg.Path(db.DataDir(slices.Concat(server.Args, r.cfg.Command), r.command.Env, r.cfg.Data.Dir))
	}
	return s
}

// verifyEvidence notes which sources work for a server that has not served yet. It runs off the loop,
// before the machine hears of a check, so that a server which is ready has been through it.
func (r *run) verifyEvidence(serves bool) {
	if shutdown := r.unverified.Load(); shutdown != nil {
		background.Within(&r.verifier, diskPatience, func() bool {
			shutdown.Verify()
			return serves && r.unverified.CompareAndSwap(shutdown, nil)
		})
	}
}

// readShutdown tells the machine what the evidence shows. Until ctx ends, it waits for a last line that is still in a pipe.
func (l *loop) readShutdown(ctx context.Context, server serverEnded) {
	found := exitcode.ShutdownUnknown
	defer func() { l.send(machine.ShutdownRead{Run: server.run.id, PID: server.pid, Shutdown: found}) }()
	for final := false; !final; {
		last := ctx.Err() != nil
		found, final = server.shutdown.Weigh(server.inFiles, server.at)
		if final = final || last; !final {
			background.Sleep(ctx, logPoll/4, nil)
		}
	}
}

// watchServer answers the machine during a stop, when the run's checks have ended.
func (l *loop) watchServer(e machine.WatchServer) {
	r := l.programs.of(e.Run).run
	shutdown := r.shutdowns[e.PID]
	if shutdown == nil {
		return
	}
	began := time.Now()
	ctx, cancel := context.WithCancel(r.ctx)
	if checks := l.newChecker(r); e.Starting {
		l.background.Go(func() {
			if checks.AwaitAnswer(ctx) {
				l.send(machine.ServerSaid{Run: e.Run, PID: e.PID})
			}
		})
	}
	l.background.Go(func() {
		defer cancel()
		for starting := e.Starting; background.Sleep(ctx, logPoll, nil); {
			shuttingDown := shutdown.IsShuttingDown(began)
			if shuttingDown || starting && shutdown.Log(shutdown.Born, time.Time{}) == (database.Log{Started: true}) {
				starting = false
				l.send(machine.ServerSaid{Run: e.Run, PID: e.PID, ShuttingDown: shuttingDown})
			}
			if shuttingDown {
				return
			}
		}
	})
}
