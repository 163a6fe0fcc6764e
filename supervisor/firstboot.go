package supervisor

import (
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// firstBoot is what snapshots need in order to show how far a run's start-up, and any set-up in it, has come.
type firstBoot struct {
	dir *datadir.Setup // nil unless a known server may have data to set up
	// emptyDir names the data directory for messages. It is "" if no set-up is expected.
	emptyDir string
	locator  *check.Locator // finds out where the server listens; nil unless there is a server to look for
}

// prepareFirstBoot notes the state of the data directory before the start. expected may be nil. It runs off the loop.
func (l *loop) prepareFirstBoot(r *run, expected *expectedDir) {
	if !expectsServer(r.cfg) || r.ctx.Err() != nil {
		return
	}
	r.firstBoot.locator = l.newLocator(r)
	if expected == nil {
		return
	}
	if expected.named {
		r.evidence.dataDir.SetPath(expected.path)
	} else {
		r.evidence.dataDir.SetPath("") // If a variable named a directory, the script has overridden that variable.
	}
	r.firstBoot.dir = datadir.OpenSetup(expected.path, expected.db, guardsSetup(expected.db, r.cfg.Data))
	switch empty := expected.isEmpty(); {
	case expected.named && empty:
		r.firstBoot.emptyDir = expected.path
	case !expected.named && (empty || !expected.db.Setup.ServerCreatesData):
		// Even if the usual directory has data, the script may use another, which a set-up tool such as initdb will reveal.
		r.firstBoot.emptyDir = "its data directory"
	}
}

// recordSetup records in the history that a set-up has begun or ended, and removes the mark file of one that has finished.
func (l *loop) recordSetup(e machine.SetupChanged) {
	p := l.programs.of(e.Run)
	r := p.run
	l.recorder.SetSettingUp(r.cfg.Name, e.State == machine.SetupBegun)
	if e.State != machine.SetupFinished {
		return
	}
	p.markRemover.Submit(r.firstBoot.dir.Finish)
	if e.Marked && (r.cfg.Data.RequireData || !r.firstBoot.dir.IsThrowaway()) {
		l.recorder.SetSetupState(e.Dir, model.SetupCreated)
	}
	// The next start must not take the set-up for unfinished only because a stop came before the server was ready.
	if e.Written && l.recorder.DataState(r.cfg.Data.Dir) == model.DataFilling {
		l.recorder.SetDataState(r.cfg.Data.Dir, model.DataFilled)
	}
}

// awaitMarkRemoval waits until the mark file of a finished set-up is gone, since the next start would refuse a directory that has one.
func (p *program) awaitMarkRemoval() { background.WaitClosed(p.markRemover.Idle(), 10*volumeTimeout) }
