package supervisor

import (
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// startupWatch shows how far a run (one start of a program) has come in bringing up its database server. On the way there may be a set-up,
// in which the image's entry point creates a new database, often with the help of a temporary server.
type startupWatch struct {
	setup *datadir.Setup // watches the data directory; nil unless a known server may have data to set up
	// emptyDir is what messages call the directory in which a set-up is expected. It is "" if none is expected.
	emptyDir string
	locator  *check.Locator // finds out where the server listens; nil unless there is a server to look for
}

// prepareStartupWatch fills in r.startupWatch before the start. expected is nil if there can be no set-up. It reads the volume, which may
// hang, so it must not run on the supervisor's event loop.
func (l *loop) prepareStartupWatch(r *run, expected *expectedDir) {
	if !expectsServer(r.cfg) || r.ctx.Err() != nil {
		return
	}
	r.startupWatch.locator = l.newLocator(r)
	if expected == nil {
		return
	}
	if expected.named {
		r.evidence.dataDir.SetPath(expected.path)
	} else {
		r.evidence.dataDir.SetPath("") // Forget any path from a variable such as PGDATA: the program's script has overridden it.
	}
	r.startupWatch.setup = datadir.OpenSetup(expected.path, expected.db, guardsSetup(expected.db, r.cfg.Data))
	switch empty := expected.isEmpty(); {
	case expected.named && empty:
		r.startupWatch.emptyDir = expected.path
	case !expected.named && (empty || !expected.db.Setup.ServerCreatesData):
		// The path is only the image's default. Even if it has data, the command may set up another, with a tool such as initdb.
		r.startupWatch.emptyDir = "its data directory"
	}
}

// recordSetup records in the history (which candor saves for later containers) that a set-up has begun or ended. If it has finished, this
// removes the set-up marker file, which candor keeps in the data directory for as long as the set-up is unfinished.
func (l *loop) recordSetup(e machine.SetupChanged) {
	p := l.programs.of(e.Run)
	r := p.run
	l.recorder.SetSettingUp(r.cfg.Name, e.State == machine.SetupBegun)
	if e.State != machine.SetupFinished {
		return
	}
	p.setupMarkerRemover.Submit(r.startupWatch.setup.Finish)
	if e.HasMarker && (r.cfg.Data.RequireData || !r.startupWatch.setup.IsThrowaway()) {
		l.recorder.SetSetupState(e.Dir, model.SetupCreated)
	}
	// DataFilling (empty at the start) normally stays in the history until the server is ready. Replace it here already, or after a stop
	// before that moment the next start would wrongly warn of an unfinished set-up.
	if e.Written && l.recorder.DataState(r.cfg.Data.Dir) == model.DataFilling {
		l.recorder.SetDataState(r.cfg.Data.Dir, model.DataFilled)
	}
}

// awaitSetupMarkerRemoval waits for recordSetup's removal of the set-up marker file, since a start refuses a directory that has one.
func (p *program) awaitSetupMarkerRemoval() {
	background.WaitClosed(p.setupMarkerRemover.Idle(), 10*volumeTimeout)
}
