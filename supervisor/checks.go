package supervisor

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

func (l *loop) startChecks(r *run) {
	ctx, cancel := context.WithCancel(r.ctx)
	r.cancelChecks = cancel
	l.newChecker(r).Start(ctx)
}

// restartChecks makes a run unready and begins its checks anew, after a nested candor (one below this one) has put the database on hold.
func (l *loop) restartChecks(r *run) {
	r.cancelChecks()
	r.ready = make(chan struct{})
	l.startChecks(r)
}

// addCheck starts one more check, for a command that has turned out after its start to be a known database's server.
func (l *loop) addCheck(e machine.AddCheck) {
	r := l.programs.of(e.Run).run
	ctx, cancel := context.WithCancel(r.ctx)
	cancelOthers := r.cancelChecks
	r.cancelChecks = func() {
		cancelOthers()
		cancel()
	}
	program, checker := *r.cfg, l.newChecker(r)
	program.Checks = []model.Check{e.Check}
	checker.Program, checker.OwnServer.Locator = &program, check.NewLocatorAfterStart(e.Database, r.command.Args, r.command.Env, l.otherProgramPIDs(r))
	checker.Report = func(_ int, result model.CheckResult) {
		l.postEvent(machine.Checked{Run: r.id, Check: e.Index, Result: result})
	}
	checker.Start(ctx)
}

// newChecker returns a checker for a run. The checker calls the functions given here off the loop, on goroutines of its own.
func (l *loop) newChecker(r *run) *check.Checker {
	ready := r.ready
	var activityRoot model.PID // the process whose tree Activity samples; 0 stands for all of candor's descendants
	if l.programs.only() == nil {
		activityRoot = r.commandPID
	}
	checker := &check.Checker{
		Program: r.cfg, Ready: ready, Runner: l.background, Notify: r.notify,
		OwnServer: check.OwnServer{
			Locator: r.checkLocator.CloneUnsearched(), CommandPID: r.commandPID,
			Launch: probes.Launch{Args: r.command.Args, Environ: r.command.Env, Dir: r.cfg.Dir},
		},
		Report: func(index int, result model.CheckResult) {
			r.shutdown.noteReadableSources(result.State == model.Serving && !r.cfg.Checks[index].Kind.OfVolume())
			l.post(func() { l.handleCheckResult(r, index, result) })
		},
		Warn: func(text string) { l.log.Print(model.Warn, r.cfg.Name, text) },
		Exec: func(ctx context.Context, command []string) error {
			// The output is discarded, because it could hold anything and a check's result is served to the whole cluster.
			return l.runHelper(ctx, execCheck, r.cfg, command, func(output io.Reader) { _, _ = io.Copy(io.Discard, output) })
		},
		Activity: func() string {
			activity := linux.SampleActivity(activityRoot, l.cgroup.ThrottledPeriods)
			r.activity.Store(&activity)
			return string(activity)
		},
		InspectData: func() probes.Result { return l.checkDataDir(r, background.IsClosed(ready)) },
		TryWrite:    r.guard.TryWrite,
	}
	// Without AwaitDemand, every check runs on a timer. A nested candor needs that, as probes go to the outer candor and never reach it.
	if l.outer == nil {
		checker.AwaitDemand = l.awaitCheckDemand
	}
	return checker
}

func (l *loop) handleCheckResult(r *run, index int, result model.CheckResult) {
	if result.State != model.NoAnswer && !r.cfg.Checks[index].Kind.OfVolume() {
		r.cancelDirWait()
	}
	r.noteCheckResult(index, result)
	l.dispatch(machine.Checked{Run: r.id, Check: index, Result: result})
}

// awaitCheckDemand blocks an on-demand check until a health probe or a scrape of /metrics wants its result.
// The checker calls reported once it has posted that result, which lets the probe or scrape go on. It runs off the loop.
func (l *loop) awaitCheckDemand(ctx context.Context) (reported func()) {
	answered := l.shared.AwaitDemand(ctx)
	return func() {
		l.postEvent(machine.Tick{}) // The loop takes posts in order, so once it takes this one, it has published the result.
		answered()
	}
}

// newLocator returns a Locator, which will find the address that a run's server listens on. It runs off the loop, before the start.
func (l *loop) newLocator(r *run) *check.Locator {
	db := cmp.Or(r.preset, &database.Database{Processes: r.cfg.Server.Names, MayTryPorts: true})
	return check.NewLocator(db, r.command.Args, r.command.Env, l.otherProgramPIDs(r))
}

// otherProgramPIDs returns a function that lists one pid for each configured program but r's, so that a Locator can ignore their sockets.
func (l *loop) otherProgramPIDs(r *run) func() []model.PID {
	return func() (others []model.PID) {
		for _, p := range l.shared.Latest.Load().Programs {
			if p.Name != r.cfg.Name && slices.ContainsFunc(l.cfg.Programs, func(own *model.Program) bool { return own.Name == p.Name }) {
				others = append(others, model.PID(p.PID))
			}
		}
		return others
	}
}
