package supervisor

import (
	"context"
	"fmt"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// This file is an outer candor's part in a command that the inner one carries out.

// drainForInner runs the pre-stop command ahead of a hold or restart that the inner candor will
// carry out. That one has left the command to this one, and would stop the database without it.
func (l *loop) drainForInner(request control.Request) {
	if request.Verb != model.VerbHold && request.Verb != model.VerbRestart {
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
	var deadline background.Clock
	deadline.SetAlarm(model.Deadline(deadline.Now(), r.cfg.Stop.PreStopTimeout))
	if _, finished := background.AwaitUnpaused(ctx, &deadline, done); !finished && ctx.Err() == nil {
		l.trouble(model.PreStopErrors, r.cfg.Name, "the pre-stop command did not finish within its --pre-stop-timeout, and the stop goes on without it")
	}
}

// drainBegins asks for the run whose pre-stop command has to precede the stop of this program, or of all main ones.
type drainBegins struct {
	program string
	answer  chan<- *run // gets nil if there is none
}

func (m drainBegins) deliverTo(l *loop) {
	wrapper := l.programs.only()
	if wrapper == nil || wrapper.cfg.Stop.PreStop == nil || l.stopRequested || !l.inner.RunsMain(m.program) {
		m.answer <- nil
		return
	}
	l.dispatch(machine.NestedSilent) // a drained database need not answer its checks
	m.answer <- wrapper.run
}

// admitForInner says why the inner candor must not start its database after a hold, or else returns "".
// The data may have been replaced meanwhile, and the inner candor has left the guard to this one.
func (l *loop) admitForInner(request control.Request) (problem string) {
	answer := make(chan *model.Program, 1)
	if request.Verb != model.VerbResume && request.Verb != model.VerbRestart || !l.post(resumeBegins{request.Program, answer}) {
		return ""
	}
	wrapper := <-answer
	if wrapper == nil {
		return ""
	}
	if err := datadir.NewGuard(wrapper.Data, nil, l.volumeWarning(wrapper)).Foresee(l.askAboutData(wrapper.Data.Dir).data); err != nil {
		return fmt.Sprintf("the database stays held: %v", err)
	}
	return ""
}

// resumeBegins asks for the program whose data directory has to be judged before this one starts, or all main ones do.
type resumeBegins struct {
	program string
	answer  chan<- *model.Program // gets nil if there is none
}

func (m resumeBegins) deliverTo(l *loop) {
	if wrapper := l.programs.only(); wrapper != nil && wrapper.guard != nil && l.inner.HoldsMain(m.program) {
		m.answer <- wrapper.cfg
		return
	}
	m.answer <- nil
}
