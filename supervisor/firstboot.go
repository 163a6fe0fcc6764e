package supervisor

import (
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/firstboot/inspect"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/locate"
	"github.com/candor-init/candor/internal/model"
)

// firstBoot is what a run needs in order to follow its start-up.
type firstBoot struct {
	dir    *inspect.Directory // nil unless a known server's data directory is
	server *locate.Server     // nil unless there is a server to look for
}

// admitSetup looks at a known server's data directory before a start, and refuses one that
// --require-setup forbids. It runs off the loop.
func (l *loop) admitSetup(r *run) error {
	db := database.Find(r.cfg.Preset)
	if db == nil && !seeksServer(r.cfg) || r.ctx.Err() != nil {
		return nil
	}
	r.firstBoot.server = l.locateServer(r)
	if db != nil && db.Setup != nil {
		r.firstBoot.dir = inspect.Open(r.cfg.Path(db.DataDir(r.cfg.Command, r.command.Env, r.cfg.Data.Dir)), db.Setup)
	} else if r.cfg.Data.Dir != "" && len(r.cfg.Server.Names) > 0 {
		r.firstBoot.dir = inspect.Open(r.cfg.Data.Dir, nil)
	}
	dir := r.firstBoot.dir
	if dir == nil || dir.Empty {
		return nil
	}
	if r.cfg.RequireSetup && !background.IsClosed(l.recorder.Settled()) {
		l.send(lifecycle.Blocked{Run: r.id, Detail: "the history that --require-setup goes by has not been loaded; waiting up to " +
			human.Duration(r.cfg.Data.LockTimeout) + " (--lock-timeout)"})
		l.awaitHistory(r.ctx, r.cfg.Data.LockTimeout)
	}
	known := l.askAboutData(dir.Path)
	warning, refusal := dir.Admit(r.cfg.Command, known.setup, r.cfg.RequireSetup)
	// The guard has said as much about a directory that its first run only began to fill.
	if warning != "" && (known.data != history.Filling || r.guard == nil || r.cfg.RequireSetup) {
		l.log.Print(model.Warn, r.cfg.Name, warning)
	}
	return refusal
}

// beginSetup returns the directory of a run that has just been spawned, if that was empty.
func (l *loop) beginSetup(r *run) (emptyDir string) {
	if r.firstBoot.dir == nil || !r.firstBoot.dir.Empty {
		return ""
	}
	l.recorder.SetSetup(r.firstBoot.dir.Path, history.SetupUnfinished)
	return r.firstBoot.dir.Path
}

// acceptSetup forgets an unfinished set-up once a server has been ready on its data. Its user has been warned by then.
func (l *loop) acceptSetup(r *run) {
	if dir := r.firstBoot.dir; dir != nil && !dir.Empty && l.recorder.Setup(dir.Path) == history.SetupUnfinished {
		l.recorder.SetSetup(dir.Path, history.SetupFinished)
	}
}

func (l *loop) recordSetup(e lifecycle.SetupChanged) {
	r := l.programs.of(e.Run).run
	dir := r.firstBoot.dir.Path
	l.recorder.SettingUp(r.cfg.Name, e.State == lifecycle.SetupBegun)
	switch e.State {
	case lifecycle.SetupUntouched:
		l.recorder.SetSetup(dir, history.NoSetup)
	case lifecycle.SetupFinished:
		l.recorder.SetSetup(dir, history.SetupFinished)
		// The guard must not take a set-up for incomplete only because a stop came before its server was ready.
		if e.Written && l.recorder.Data(r.cfg.Data.Dir) == history.Filling {
			l.recorder.SetData(r.cfg.Data.Dir, history.Filled)
		}
	}
}
