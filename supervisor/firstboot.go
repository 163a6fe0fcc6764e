package supervisor

import (
	"cmp"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// firstBoot is what a run needs in order to follow its start-up.
type firstBoot struct {
	dir      *datadir.Setup // nil unless a known server may have data to set up
	emptyDir string         // as in lifecycle.Spawned
	server   *check.Locator // nil unless there is a server to look for
}

// expectSetup prepares to follow a run's start-up. It runs off the loop.
func (l *loop) expectSetup(r *run) {
	if r.cfg.Preset == "" && !seeksServer(r.cfg) || r.ctx.Err() != nil {
		return
	}
	r.firstBoot.server = l.locateServer(r)
	db := cmp.Or(database.Find(r.cfg.Preset), &database.Database{})
	if db.Setup == nil && (r.cfg.Data.Dir == "" || len(r.cfg.Server.Names) == 0) {
		return
	}
	path, named := datadir.ExpectedDir(r.cfg, db, r.witness.start)
	if named {
		r.witness.dataDir.Learn(path)
	} else {
		r.witness.dataDir.Learn("") // The script has overruled the variable.
	}
	r.firstBoot.dir = datadir.OpenSetup(path, db, r.cfg.Data.LockServerDir && db.Setup != nil)
	switch empty := datadir.IsEmpty(path, db); {
	case named && empty:
		r.firstBoot.emptyDir = path
	case !named && (empty || !db.Setup.ServerCreatesData): // The script may know of another, which its tool will show.
		r.firstBoot.emptyDir = "its data directory"
	}
}

func (l *loop) recordSetup(e machine.SetupChanged) {
	p := l.programs.of(e.Run)
	r := p.run
	l.recorder.SettingUp(r.cfg.Name, e.State == machine.SetupBegun)
	if e.State != machine.SetupFinished {
		return
	}
	p.unmarker.Submit(r.firstBoot.dir.Finish)
	if e.Marked && (r.cfg.Data.RequireData || !r.firstBoot.dir.IsThrowaway()) {
		l.recorder.SetSetup(e.Dir, model.SetupCreated)
	}
	// The guard must not take a set-up for incomplete only because a stop came before its server was ready.
	if e.Written && l.recorder.Data(r.cfg.Data.Dir) == model.DataFilling {
		l.recorder.SetData(r.cfg.Data.Dir, model.DataFilled)
	}
}

// awaitUnmarking keeps a finished set-up from being refused at the next start, unless the volume hangs.
func (p *program) awaitUnmarking() { background.Await(p.unmarker.Idle(), 10*diskPatience) }
