package supervisor

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/candor-init/candor/internal/clock"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/pause"
	"github.com/candor-init/candor/internal/status"
)

// runHook begins the pre-stop command that the machine has asked for.
func (l *loop) runHook(r *run) {
	ctx, cancel := context.WithCancel(r.ctx)
	r.killHook = cancel
	l.background.Go(func() {
		defer l.send(lifecycle.HookDone{Run: r.id})
		l.preStop(ctx, r)
	})
}

// preStop runs the pre-stop command, whose output goes to candor's log. It runs off the loop.
func (l *loop) preStop(ctx context.Context, r *run) {
	logLines := func(output io.Reader) {
		lines := bufio.NewReaderSize(output, 1024)
		for {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			l.log.Print(model.Info, r.cfg.Name, "pre-stop: "+string(line))
		}
	}
	err := l.runSideCommand(ctx, preStopCommand, r.cfg, r.cfg.Stop.Hook, logLines)
	if err != nil && ctx.Err() == nil {
		l.trouble(status.HookErrors, r.cfg.Name, fmt.Sprintf("the pre-stop command failed, and the stop goes on without it: %v", err))
	}
}

// drainForInner runs the pre-stop command ahead of a hold or restart that the inner candor will
// carry out. That one has left the command to this one, and would stop the database without it.
func (l *loop) drainForInner(request control.Request) {
	if request.Verb != lifecycle.Hold && request.Verb != lifecycle.Restart {
		return
	}
	answer := make(chan *run, 1)
	if !l.post(drainBegins{request.Program, answer}) {
		return
	}
	r := <-answer
	if r == nil {
		return
	}
	defer l.post(innerReport{}) // by which the machine hears the inner candor's true state again
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	done := make(chan struct{})
	l.background.Go(func() {
		defer close(done)
		l.preStop(ctx, r)
	})
	var deadline pause.Clock
	deadline.SetAlarm(clock.After(deadline.Now(), r.cfg.Stop.HookTimeout))
	if _, finished := pause.Await(ctx, &deadline, done); !finished && ctx.Err() == nil {
		l.trouble(status.HookErrors, r.cfg.Name, "the pre-stop command did not finish within its --pre-stop-timeout, and the stop goes on without it")
	}
}

// drainBegins asks for the run whose pre-stop command has to precede the stop of this program, or of all main ones.
type drainBegins struct {
	program string
	answer  chan<- *run // gets nil if there is none
}

func (m drainBegins) deliverTo(l *loop) {
	wrapper := l.programs.only()
	if wrapper == nil || wrapper.cfg.Stop.Hook == nil || l.stopRequested || !l.inner.RunsMain(m.program) {
		m.answer <- nil
		return
	}
	l.dispatch(lifecycle.NestedSilent) // a drained database need not answer its checks
	m.answer <- wrapper.run
}
