package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// This file guards the data directory of a known database's server, even without --data-dir. Before the start, candor predicts the
// directory; afterwards it reads it from the server's process. A set-up is an entry point's creation of a new database there. The history
// is the record that candor saves on disk for later containers. A run is one start of a program. A function that runs "off the loop" may
// block, so the supervisor's event loop calls it on another goroutine.

// expectedDir is where a run's server should keep its data, going by the command line, the environment and the settings.
type expectedDir struct {
	db   *database.Database
	path string
	// named means that a setting, an argument or a variable gives path. Otherwise path is only the image's default.
	named bool
}

// expectedDir predicts the data directory. It returns nil unless candor knows how this database is set up, or the settings give both
// --data-dir and the server's process name. It runs off the loop.
func (r *run) expectedDir() *expectedDir {
	hasSetup := r.preset != nil && r.preset.Setup != nil
	if !hasSetup && (r.cfg.Data.Dir == "" || len(r.cfg.Server.Names) == 0) {
		return nil
	}
	db := cmp.Or(r.preset, &database.Database{})
	path, named := datadir.ExpectedDir(r.cfg, db, r.evidence.serverStart)
	return &expectedDir{db, path, named}
}

func (d *expectedDir) isEmpty() bool { return datadir.HasNoDatabase(d.path, d.db) }

// guardsSetup reports whether candor keeps the file candor-setup-unfinished in db's data directory during a set-up, and so can refuse a
// later start if that set-up was cut short.
func guardsSetup(db *database.Database, data model.DataGuard) bool {
	return db != nil && db.Setup != nil && data.LockServerDir
}

// admitExpectedDir returns an error if the server must not start on dir: another container has locked dir, its data has vanished, or its
// set-up was cut short. A command that starts no server, such as a shell or a backup through the same ENTRYPOINT, is never refused and
// takes no lock. It runs off the loop.
func (l *loop) admitExpectedDir(r *run, dir *expectedDir) error {
	data := r.cfg.Data
	if !guardsSetup(r.preset, data) || r.evidence.serverStart.DB == nil || r.ctx.Err() != nil {
		return nil
	}
	if r.guard == nil && r.guardsAgainstEmptied() { // With --data-dir, admitDataDir has already checked for an emptied directory.
		if err := l.refuseEmptied(r, dir); err != nil {
			return err
		}
	}
	// Lock a directory that has a database, or that the user has named and that has no files yet. One with files but no database is not
	// locked: Debian starts Postgres on a directory of configuration files, which several servers may share.
	if dir.db.NeedsLock && data.WatchServerDir && (!dir.isEmpty() || dir.named && datadir.IsBare(dir.path)) {
		if err := l.locks.Take(r.ctx, dir.path, data.LockTimeout, l.blockedReporter(r), l.volumeWarner(r.cfg)); err != nil {
			return err
		}
	}
	return l.refuseUnfinishedSetup(r, dir.path, dir.db)
}

// refuseUnfinishedSetup returns an error if the set-up of dir was cut short, or only warns under --require-setup=false.
func (l *loop) refuseUnfinishedSetup(r *run, dir string, db *database.Database) error {
	warning, refusal := datadir.AdmitSetup(dir, db, r.cfg.Data.RequireSetup)
	if warning != "" {
		l.log.Print(model.Warn, r.cfg.Name, warning)
	}
	return refusal
}

func (r *run) guardsAgainstEmptied() bool {
	data := r.cfg.Data
	return guardsSetup(r.preset, data) && r.preset.Setup.RefusesEmptied && (data.Dir != "" || data.WatchServerDir)
}

// refuseEmptied returns an error if the history says that a database was created in the directory, and the directory is empty.
// The entry point would set up a new database there, and so hide the loss. It runs off the loop.
func (l *loop) refuseEmptied(r *run, expected *expectedDir) error {
	if expected.named && !expected.isEmpty() {
		return nil
	}
	accept := r.cfg.Data.AcceptEmptied
	if l.readDataHistory("").loadState == record.LockedByOther {
		l.awaitHistory(r.ctx, handOverTimeout)
	} else if !background.IsClosed(l.recorder.LoadDone()) && expected.isEmpty() && !accept {
		l.awaitHistoryBlocked(r, "the history that says if it had data has not been loaded")
	}
	for _, dir := range l.readDataHistory("").createdDirs {
		// If nothing names the directory, the entry point may choose any in which it once created a database, so each counts.
		emptied := expected.named && dir == expected.path || !expected.named && datadir.IsBare(dir)
		if !emptied {
			continue
		}
		if !accept {
			return datadir.EmptiedError(dir)
		}
		l.log.Print(model.Warn, r.cfg.Name,
			dir+" held a database before and is empty now; --require-data=false accepts that, so it starts from nothing")
		l.post(func() { l.forgetCreatedDir(dir) })
	}
	return nil
}

// forgetCreatedDir removes from the history that a database was created in dir, so that an empty dir is accepted.
func (l *loop) forgetCreatedDir(dir string) {
	l.recorder.SetSetupState(dir, model.NoSetupRecorded)
	l.saveHistory()
}

// serverDir is the data directory of one running server.
type serverDir struct {
	datadir.ServerDir
	recorded bool // checkServerDir has called recordServerDir for it; nothing else uses this field
}

// watchServerDir makes a server that has just been found the one whose data directory checkServerDir inspects.
func (r *run) watchServerDir(server model.Process) {
	if r.preset != nil && r.preset.CanWatchData() {
		born := time.Now().Add(-server.Age - time.Second)
		r.serverDir.Store(&serverDir{ServerDir: datadir.ServerDir{DB: r.preset, Server: server, StartedAt: born, Data: r.cfg.Data}})
	}
}

// admitRunningServer finds the directory that a started server really uses, and tells the state machine whether it may keep running there.
// That covers a directory which could not be known before the start, as with PGDATA=$(...) in a script.
func (l *loop) admitRunningServer(e machine.ValidateDataDir) {
	r := l.programs.of(e.Run).run
	server, answer := r.serverDir.Load(), machine.DataDirValidated{Run: e.Run, PID: e.Server.PID}
	ctx, cancel := context.WithTimeout(r.ctx, time.Hour)
	r.cancelDirWait()
	r.cancelDirWait = cancel
	l.background.Go(func() {
		defer func() { l.postEvent(answer) }()
		dir := r.awaitServerDir(ctx, server)
		if dir == "" {
			return
		}
		r.evidence.dataDir.SetPath(dir)
		needsLock := server.DB.NeedsLock && r.cfg.Data.WatchServerDir
		if needsLock && l.locks.Take(r.ctx, dir, 0, func(string) {}, l.volumeWarner(r.cfg)) != nil {
			answer.Shared = true
			answer.Refusal = fmt.Sprintf("another container holds %s, and this server has run there too for a moment, "+
				"which may have damaged the data. Take a dump from the other while it still runs. "+
				"With --data-dir %[1]s, this one would have waited", dir)
			return
		}
		if r.startupWatch.setup.ClaimMarkerIn(dir) {
			return // This run wrote the set-up marker file, so the set-up is still under way and was not cut short.
		}
		if err := l.refuseUnfinishedSetup(r, dir, server.DB); err != nil {
			answer.Refusal = err.Error()
		}
	})
}

// awaitServerDir polls until the server's process shows its data directory. It returns "" if the server is replaced or ctx ends first.
// ctx ends when the server answers a check, since one that shows no directory by then never will. It runs off the loop.
func (r *run) awaitServerDir(ctx context.Context, server *serverDir) string {
	for delay := 5 * time.Millisecond; r.serverDir.Load() == server; delay = min(2*delay, time.Second) {
		lastTry := ctx.Err() != nil
		if dir := server.Dir(); dir != "" || lastTry {
			return dir
		}
		background.Sleep(ctx, delay, nil)
	}
	return ""
}

// checkServerDir checks that the running server's data directory has not been lost. It runs off the loop, once the program is ready.
func (l *loop) checkServerDir(r *run) probes.Result {
	server := r.serverDir.Load()
	if server == nil {
		return probes.Result{State: probes.Serving}
	}
	if dir := server.Dir(); dir != "" && !server.recorded {
		server.recorded = true
		r.evidence.dataDir.SetPath(dir)
		refillable := server.DB.Setup != nil && datadir.IsRefillable(dir, server.DB)
		l.post(func() { l.recordServerDir(dir, refillable) })
	}
	if !r.cfg.Data.WatchServerDir {
		return probes.Result{State: probes.Serving}
	}
	return server.Inspect()
}

// recordServerDir runs once a server is ready on the directory inUse. It makes the history forget directories that may rightly be empty at
// a later start, so that refuseEmptied accepts them. If there is only one program, that is every directory but inUse, since the data has
// moved. It is also inUse if refillable, as when a standby can copy its data from the primary again.
func (l *loop) recordServerDir(inUse string, refillable bool) {
	for _, dir := range l.recorder.CreatedDirs() {
		if moved := dir != inUse && l.programs.only() != nil; moved || dir == inUse && refillable {
			l.forgetCreatedDir(dir)
		}
	}
}
