package supervisor

import (
	"cmp"
	"context"
	"errors"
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

// restartChecks makes a run (one start of a program) unready, and begins its health checks anew. It is used when the program has started a
// second candor, and that one has stopped the database for `candor hold`.
func (l *loop) restartChecks(r *run) {
	r.cancelChecks()
	r.ready = make(chan struct{})
	l.startChecks(r)
}

// addCheck starts one more health check for a running program. It is used when a command that candor did not recognise at its start, such
// as a script, has since executed a known database server.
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

// newChecker returns a Checker, which repeats a run's health checks. The Checker calls the functions given here on its own goroutines, so
// they run off the loop (the one goroutine that owns l's state).
func (l *loop) newChecker(r *run) *check.Checker {
	ready := r.ready
	// Activity, below, describes what this process and its descendants are doing. 0 stands for all of candor's descendants.
	var activityRoot model.PID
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
			if !background.IsClosed(ready) && l.execChecksMustWait(r) {
				return errors.New("not run before the server listens, since its tools could break its start")
			}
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
	// AwaitDemand lets a check run only when an HTTP probe or a scrape wants its result. If this candor runs under another (l.outer), those
	// requests go to the outer one. AwaitDemand then stays nil, which makes every check run on a timer.
	if l.outer == nil {
		checker.AwaitDemand = l.awaitCheckDemand
	}
	return checker
}

// execChecksMustWait reports whether the process that [database.Database.ExecChecksAwait] names listens nowhere yet. Any port will do,
// since a cluster's member may wait for its peers long before it takes clients. It runs off the loop.
func (l *loop) execChecksMustWait(r *run) bool {
	if r.preset == nil || r.preset.ExecChecksAwait == "" || !r.evidence.namesServer || linux.WhyProcIsUnreadable() != "" {
		return false
	}
	anyPort := &database.Database{Processes: []string{r.preset.ExecChecksAwait}, MayTryPorts: true}
	listens, _ := check.NewLocatorAfterStart(anyPort, nil, nil, l.otherProgramPIDs(r)).Listening()
	return !listens
}

func (l *loop) handleCheckResult(r *run, index int, result model.CheckResult) {
	if result.State != model.NoAnswer && !r.cfg.Checks[index].Kind.OfVolume() {
		r.cancelDirWait()
	}
	r.noteCheckResult(index, result)
	l.dispatch(machine.Checked{Run: r.id, Check: index, Result: result})
}

// awaitCheckDemand blocks a check that has no timer until an HTTP probe or a scrape of /metrics wants its result. The Checker calls
// reported once it has handed that result to the loop, which lets the probe or scrape go on. It runs off the loop.
func (l *loop) awaitCheckDemand(ctx context.Context) (reported func()) {
	answered := l.shared.AwaitDemand(ctx)
	return func() {
		// The Tick is only a barrier. The loop works in order, so once it takes the Tick, the status shows the check's result.
		l.postEvent(machine.Tick{})
		answered()
	}
}

// newLocator returns a Locator, which will find the address that a run's server listens on. It runs off the loop, before the program is
// spawned.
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
