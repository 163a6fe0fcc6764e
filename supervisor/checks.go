package supervisor

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
)

// Until a program is first ready, the wait between attempts grows from the one to the other.
const (
	firstCheckDelay = 50 * time.Millisecond
	startingDelay   = time.Second
)

func (l *loop) startChecks(r *run) {
	var ctx context.Context
	ctx, r.endChecks = context.WithCancel(r.ctx)
	for i, check := range r.cfg.Checks {
		report := func(result probes.Result) {
			l.send(lifecycle.Checked{Run: r.id, Check: i, Result: model.Result{State: model.Answer(result.State), Detail: result.Detail}})
		}
		if check.Kind == model.NotifyCheck {
			l.background(func() { l.receiveNotify(r, report) })
		} else {
			l.background(func() { l.repeatCheck(ctx, r, check, report) })
		}
	}
}

func (l *loop) endChecks(id lifecycle.RunID) {
	if id.Program < len(l.programs) {
		l.programs[id.Program].run.endChecks()
	}
}

func (l *loop) repeatCheck(ctx context.Context, r *run, check model.Check, report func(probes.Result)) {
	timeout := r.cfg.CheckTimeout
	if check.Kind == model.DiskCheck {
		timeout = r.cfg.Data.DiskTimeout
	}
	var pending chan probes.Result // an attempt that is stuck holds back the next
	delay, early := firstCheckDelay, r.ready
	for sleep(ctx, min(delay, r.cfg.CheckInterval), early) {
		if delay = min(2*delay, startingDelay); isClosed(r.ready) {
			delay, early = r.cfg.CheckInterval, nil
		}
		if pending == nil || len(pending) > 0 {
			result := make(chan probes.Result, 1)
			pending = result
			l.background(func() {
				attempt, cancel := context.WithTimeout(ctx, timeout)
				defer cancel()
				result <- l.attempt(attempt, r, check)
			})
		}
		const slack = 100 * time.Millisecond // for the attempt to give its own account of a timeout
		select {
		case result := <-pending:
			pending = nil
			report(result)
		case <-time.After(timeout + slack):
			report(probes.Result{Detail: stuck(r, check, timeout)})
		case <-ctx.Done():
		}
	}
}

func stuck(r *run, check model.Check, timeout time.Duration) string {
	switch check.Kind {
	case model.DiskCheck:
		return fmt.Sprintf("a write and fsync in %s has not finished in %s (--disk-timeout); the volume may hang", r.cfg.Data.Dir, human.Duration(timeout))
	case model.DataCheck:
		return fmt.Sprintf("%s has not answered in %s; the volume may hang", r.cfg.Data.Dir, human.Duration(timeout))
	}
	return "no result in " + human.Duration(timeout)
}

func (l *loop) attempt(ctx context.Context, r *run, check model.Check) probes.Result {
	switch check.Kind {
	case model.DataCheck:
		return l.inspectData(r)
	case model.DiskCheck:
		return r.guard.TryWrite()
	case model.ExecCheck:
		// Its output could hold anything, and a result is served to the whole cluster.
		if err := l.runHelper(ctx, r.cfg, check.Command, func(output io.Reader) { _, _ = io.Copy(io.Discard, output) }); err != nil {
			return probes.Result{Detail: err.Error()}
		}
		return probes.Result{State: probes.Serving}
	}
	probe, _ := probes.Parse(check.Spec) // the settings were refused if this fails
	return probe.Run(ctx)
}
