package supervisor

import (
	"context"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// This file guards the directory of a preset's own server, which takes no --data-dir.

// admitOwn decides, before the start, whether a command that runs the server may do so. Any other, such as
// a shell or a backup through the same ENTRYPOINT, is never refused and takes no lock. It runs off the loop.
func (l *loop) admitOwn(r *run) error {
	db := database.Find(r.cfg.Preset)
	if db == nil || db.Setup == nil || !r.cfg.Data.LockServerDir || r.witness.start.DB == nil || r.ctx.Err() != nil {
		return nil
	}
	dir, named := datadir.ExpectedDir(r.cfg, db, r.witness.start)
	if r.guard == nil {
		if err := l.refuseEmptied(r); err != nil {
			return err
		}
	}
	// Debian starts Postgres on a directory with nothing but settings, which several servers may share.
	if db.NeedsLock && r.cfg.Data.WatchServerDir && (!datadir.IsEmpty(dir, db) || named && datadir.IsBare(dir)) {
		blocked := func(why string) { l.send(machine.Blocked{Run: r.id, Detail: why}) }
		if err := l.locks.Take(r.ctx, dir, r.cfg.Data.LockTimeout, blocked, l.volumeWarning(r.cfg)); err != nil {
			return err
		}
	}
	return l.admitMark(r, dir, db)
}

func (l *loop) admitMark(r *run, dir string, db *database.Database) error {
	warning, refusal := datadir.AdmitSetup(dir, db, r.cfg.Data.RequireSetup)
	if warning != "" {
		l.log.Print(model.Warn, r.cfg.Name, warning)
	}
	return refusal
}

func (l *loop) volumeWarning(p *model.Program) func(text string) {
	return func(text string) { l.trouble(model.VolumeErrors, p.Name, text) }
}

// refuseEmptied keeps an entry point from setting up a new database in place of one that is lost. It runs off the loop.
func (l *loop) refuseEmptied(r *run) error {
	db, data := database.Find(r.cfg.Preset), r.cfg.Data
	if db == nil || db.Setup == nil || !db.Setup.RefusesEmptied || !data.LockServerDir || data.Dir == "" && !data.WatchServerDir {
		return nil
	}
	expected, named := datadir.ExpectedDir(r.cfg, db, r.witness.start)
	if named && !datadir.IsEmpty(expected, db) {
		return nil
	}
	if l.askAboutData("").source == record.InUse {
		l.awaitHistory(r.ctx, handOver)
	} else if !background.IsClosed(l.recorder.Settled()) && datadir.IsEmpty(expected, db) && !data.AcceptEmptied {
		l.send(machine.Blocked{Run: r.id, Detail: "the history that says if it had data has not been loaded; waiting up to " + text.Duration(data.LockTimeout) + " (--lock-timeout)"})
		l.awaitHistory(r.ctx, data.LockTimeout)
	}
	for _, dir := range l.askAboutData("").created {
		switch {
		case named && dir != expected, !named && !datadir.IsBare(dir):
		case data.AcceptEmptied:
			l.log.Print(model.Warn, r.cfg.Name, dir+" held a database before and is empty now; --require-data=false accepts that, so it starts from nothing")
			l.post(notCreated{dir})
		default:
			return datadir.Emptied(dir)
		}
	}
	return nil
}

// notCreated has the history forget that a database was created in a directory.
type notCreated struct{ dir string }

func (m notCreated) deliverTo(l *loop) {
	l.recorder.SetSetup(m.dir, model.NoSetup)
	l.saveHistory()
}

// watchOwn begins the watch on the directory of a server that has just been found.
func (r *run) watchOwn(e machine.Follow) {
	if db := database.Find(r.cfg.Preset); db != nil && db.CanBeWatched() {
		r.own.Store(&ownDir{Own: datadir.Own{DB: db, Server: e.Process, Born: time.Now().Add(-e.Process.Age - time.Second), Data: r.cfg.Data}})
	}
}

// ownDir is the directory of a run's latest server, while that lives.
type ownDir struct {
	datadir.Own
	noted bool // by the history; only the data check reads this
}

// admitServer answers lifecycle.Admit, once the server shows its directory. One that answers a check without doing so never will.
func (l *loop) admitServer(e machine.Admit) {
	r := l.programs.of(e.Run).run
	own, answer := r.own.Load(), machine.Admitted{Run: e.Run, PID: e.Server.PID}
	answered, cancel := context.WithTimeout(r.ctx, time.Hour)
	r.serverAnswered()
	r.serverAnswered = cancel
	l.background.Go(func() {
		defer func() { l.send(answer) }()
		var dir string
		for wait, last := 5*time.Millisecond, false; dir == "" && !last && r.own.Load() == own; wait = min(2*wait, time.Second) {
			last = answered.Err() != nil
			if dir = own.Dir(); dir == "" {
				background.Sleep(answered, wait, nil)
			}
		}
		if dir == "" {
			return
		}
		r.witness.dataDir.Learn(dir)
		if own.DB.NeedsLock && r.cfg.Data.WatchServerDir && l.locks.Take(r.ctx, dir, 0, func(string) {}, l.volumeWarning(r.cfg)) != nil {
			answer.Shared, answer.Refusal = true, fmt.Sprintf("another container holds %s, and this server has run there too for a moment, which may have damaged the data. "+
				"Take a dump from the other while it still runs. With --data-dir %[1]s, this one would have waited", dir)
		} else if r.firstBoot.dir.HasMarked(dir) {
			return
		} else if err := l.admitMark(r, dir, own.DB); err != nil {
			answer.Refusal = err.Error()
		}
	})
}

// inspectOwn is one attempt of the data check, for a program that has been ready. It runs off the loop.
func (l *loop) inspectOwn(r *run) probes.Result {
	own := r.own.Load()
	if own == nil {
		return probes.Result{State: probes.Serving}
	}
	if dir := own.Dir(); dir != "" && !own.noted {
		own.noted = true
		r.witness.dataDir.Learn(dir)
		l.post(ownDirSeen{dir, own.DB.Setup != nil && datadir.IsRefillable(dir, own.DB)})
	}
	if !r.cfg.Data.WatchServerDir {
		return probes.Result{State: probes.Serving}
	}
	return own.Inspect()
}

// ownDirSeen says which directory a server has become ready on.
type ownDirSeen struct {
	dir        string
	refillable bool
}

func (m ownDirSeen) deliverTo(l *loop) {
	for _, dir := range l.recorder.CreatedDirs() {
		if moved := dir != m.dir && l.programs.only() != nil; moved || dir == m.dir && m.refillable {
			notCreated{dir}.deliverTo(l)
		}
	}
}
