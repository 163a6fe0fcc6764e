package supervisor

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/cause"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/evidence"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

// Before Linux 6.15 the exit status of a wrapper's child cannot be read. This file asks the database itself.

// logPoll is how often a server's log is read for a line that candor waits for.
const logPoll = 100 * time.Millisecond

// newShutdown names the sources of one server's evidence. It reads none of them.
func (r *run) newShutdown(server process.Info) *evidence.Shutdown {
	const tick = 10 * time.Millisecond // by which its age may be too low
	db := cmp.Or(database.Find(r.cfg.Preset), database.Recognise(server.Name, server.Args), &database.Database{})
	s := &evidence.Shutdown{Signs: db.Signs(), Born: time.Now().Add(-server.Age - tick), PIDFile: r.cfg.Path(r.cfg.PIDFile)}
	if s.Born.Before(r.serverEndedAt) {
		s.Born = r.serverEndedAt // It was a script until then, which has run a temporary server.
	}
	args := slices.Concat(r.cfg.Command, server.Args) // Redis writes a title over its own.
	log := r.witness.log
	if path := db.FileOf(db.LogOption, args); path != "" && log == nil && r.cfg.ServerLog != model.Off {
		log = &evidence.ServerLog{Pattern: r.cfg.Path(path)}
	}
	s.Lines = func(since time.Time) []cause.Line { return r.linesSince(since, log) }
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

// linesSince returns the run's output and the end of a log file, in the order of their times. It runs off the loop.
func (r *run) linesSince(since time.Time, log *evidence.ServerLog) []cause.Line {
	lines := r.output.lines(since)
	if log != nil {
		inFile, _ := background.Within(&r.witness.dataDir.Patient, diskPatience, log.Lines)
		// A log's own stamps are whole seconds.
		lines = append(lines, slices.DeleteFunc(inFile, func(line cause.Line) bool { return since.Sub(line.At) > time.Second })...)
	}
	slices.SortStableFunc(lines, func(a, b cause.Line) int { return a.At.Compare(b.At) })
	return lines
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

// readShutdown tells the machine what the evidence shows. It waits for a last line that is still in a pipe, or a wrapper.
func (l *loop) readShutdown(server serverEnded) {
	const longest = time.Second
	r, found := server.run, exitcode.ShutdownUnknown
	defer func() { l.send(lifecycle.ShutdownRead{Run: r.id, PID: server.pid, Shutdown: found}) }()
	for final, last := false, false; !final && !last; {
		last = time.Since(server.at) >= longest || background.IsClosed(r.childless)
		if found, final = server.shutdown.Weigh(server.inFiles, server.at); !final && !last {
			background.Sleep(r.ctx, logPoll/4, r.childless)
		}
	}
}

// watchServer answers the machine during a stop, when the run's checks have ended.
func (l *loop) watchServer(e lifecycle.WatchServer) {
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
				l.send(lifecycle.ServerSaid{Run: e.Run, PID: e.PID})
			}
		})
	}
	l.background.Go(func() {
		defer cancel()
		for starting := e.Starting; background.Sleep(ctx, logPoll, nil); {
			shuttingDown := shutdown.IsShuttingDown(began)
			if shuttingDown || starting && shutdown.Log(time.Time{}).Started {
				starting = false
				l.send(lifecycle.ServerSaid{Run: e.Run, PID: e.PID, ShuttingDown: shuttingDown})
			}
			if shuttingDown {
				return
			}
		}
	})
}
