package supervisor

import (
	"context"
	"errors"
	"io"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// spawn starts a prepared program, and then what watches it.
func (l *loop) spawn(p *program) {
	r := p.run
	if l.programs.only() != nil && l.cfg.Frontend == nil {
		r.command.Terminal = l.terminal
	}
	l.watchOutput(r)
	// Under a front end, a daemon that a program leaves runs on, as it does under supervisord.
	if l.programs.only() == nil && l.cfg.Frontend == nil {
		r.command.Mark = r.id.Mark()
	}
	pid, err := r.command.Start()
	r.output.closeInputs()
	if err != nil {
		l.answers = append(l.answers, r.spawnFailed(err))
		return
	}
	p.commandPID, r.commandPID, l.childless = pid, model.PID(pid), false
	l.answers = append(l.answers, machine.Spawned{Run: r.id, PID: model.PID(pid), EmptyDir: r.firstBoot.emptyDir, NamesClient: r.witness.namesClient})
	if l.cfg.ShrinkRuntime {
		l.background.Go(func() { l.shrinkHeap.Do(linux.ShrinkHeap) })
	}
	l.startChecks(r)
	l.lookForServer(r)
}

func (r *run) spawnFailed(err error) machine.Refused {
	refused := machine.Refused{Run: r.id, Reason: exitcode.SpawnFailed, Code: 126, Detail: err.Error()}
	cause, known := errors.AsType[*linux.StartError](err)
	switch {
	case known && r.cfg.Traits.SpawnCode != nil:
		refused.Code = r.cfg.Traits.SpawnCode(cause.Errno)
	case known && cause.NotFound:
		refused.Code = 127
	}
	return refused
}

// restartChecks treats a run as just started, when a nested candor holds its database.
func (l *loop) restartChecks(r *run) {
	r.endChecks()
	r.ready = make(chan struct{})
	l.startChecks(r)
}

func (l *loop) startChecks(r *run) {
	ctx, cancel := context.WithCancel(r.ctx)
	r.endChecks = cancel
	l.newChecker(r).Start(ctx)
}

func (l *loop) newChecker(r *run) *check.Checker {
	ready, command := r.ready, r.commandPID
	var root model.PID // of the processes that a check asks; 0 for all
	if l.programs.only() == nil {
		root = command
	}
	var awaitAsker func(context.Context) func()
	if l.outer == nil { // an outer candor answers from what it was last told
		awaitAsker = l.awaitAsker
	}
	return &check.Checker{
		AwaitAsker: awaitAsker,
		Program:    r.cfg, Ready: ready, Runner: l.background, Notify: r.notify,
		Own: check.OwnServer{
			Search: r.search.Fresh(), Command: command, Started: probes.ProgramKeyring{Args: r.command.Args, Environ: r.command.Env, Dir: r.cfg.Dir},
		},
		Report: func(check int, result model.CheckResult) {
			r.verifyEvidence(result.State == model.Serving && !r.cfg.Checks[check].Kind.OfVolume())
			l.post(checked{r, machine.Checked{Run: r.id, Check: check, Result: result}})
		},
		Warn: func(text string) { l.log.Print(model.Warn, r.cfg.Name, text) },
		Exec: func(ctx context.Context, command []string) error {
			// Its output could hold anything, and a result is served to the whole cluster.
			return l.runSideCommand(ctx, execCheck, r.cfg, command, func(output io.Reader) { _, _ = io.Copy(io.Discard, output) })
		},
		Activity: func() string {
			activity := linux.Activity(root, l.cgroup.Throttled)
			r.activity.Store(&activity)
			return string(activity)
		},
		InspectData: func() probes.Result { return l.inspectData(r, background.IsClosed(ready)) },
		TryWrite:    r.guard.TryWrite,
	}
}

func (l *loop) awaitAsker(ctx context.Context) (reported func()) {
	answered := l.shared.AwaitDemand(ctx)
	return func() {
		l.send(machine.Tick{}) // once the loop has taken this, the result that went before it is in the snapshot
		answered()
	}
}
