package supervisor

import (
	"context"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// lookForServer tells the machine if a main program's command turns into a known server. The kernel does not announce an exec.
func (l *loop) lookForServer(r *run) {
	const firstWait, longestWait = 200 * time.Millisecond, time.Minute
	if !r.cfg.Main || r.cfg.UnsetByUser == (model.UnsetByUser{}) {
		return
	}
	l.background.Go(func() {
		for wait := firstWait; background.Sleep(r.ctx, wait, nil); wait = min(wait*3/2, longestWait) {
			if db := database.OfServer(linux.Args(r.commandPID)); db != nil {
				l.send(machine.Recognised{Run: r.id, Database: db})
				return
			}
		}
	})
}

// addCheck begins the check of such a server, beside any that the run has.
func (l *loop) addCheck(e machine.AddCheck) {
	r := l.programs.of(e.Run).run
	ctx, cancel := context.WithCancel(r.ctx)
	endOthers := r.endChecks
	r.endChecks = func() { endOthers(); cancel() }
	program, checker := *r.cfg, l.newChecker(r)
	program.Checks = []model.Check{e.Check}
	checker.Program, checker.Own.Search = &program, check.Running(e.Database, r.command.Args, r.command.Env, l.otherPrograms(r))
	checker.Report = func(_ int, result model.CheckResult) {
		l.send(machine.Checked{Run: r.id, Check: e.Index, Result: result})
	}
	checker.Start(ctx)
}
