package supervisor

import (
	"os"
	"syscall"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// perform does one piece of the machine's work. Whatever may block is begun in the background.
func (l *loop) perform(effect machine.Effect) {
	switch e := effect.(type) {
	case machine.Send:
		l.kill(int(e.To), e.Signal)
	case machine.Suspend:
		l.kill(os.Getpid(), syscall.SIGSTOP)
	case machine.Prepare:
		l.prepare(e.Run)
	case machine.Spawn:
		l.spawn(l.programs.of(e.Run))
	case machine.Follow:
		l.follow(e)
	case machine.Admit:
		l.admitServer(e)
	case machine.AddCheck:
		l.addCheck(e)
	case machine.EndChecks:
		if p := l.programs.of(e.Run); p != nil {
			p.run.endChecks()
			l.watchForRefusal(p.run)
		}
	case machine.WatchServer:
		l.watchServer(e)
	case machine.RunHook:
		l.runHook(l.programs.of(e.Run).run)
	case machine.KillHook:
		l.shared.Errors[model.PreStopErrors].Add(1)
		l.programs.of(e.Run).run.killHook()
	case machine.Release:
		if r := l.programs.of(e.Run).run; r != nil {
			r.release()
		}
	case machine.TakeSnapshot:
		l.survey(e)
	case machine.SetupChanged:
		l.recordSetup(e)
	case machine.Log:
		l.log.Print(e.Level, e.Program, e.Text)
	case machine.Reply:
		l.adminCommands.replies = append(l.adminCommands.replies, e)
	case machine.Started:
		l.recordStart(e)
	case machine.BecameReady:
		l.recordReady(l.programs.of(e.Run))
	case machine.BecameUnready:
		l.restartChecks(l.programs.of(e.Run).run)
	case machine.Stopping:
		l.recorder.Stopping(e.Detail)
		l.terminationLog.Stopping(l.programs.describe(), e.Detail, e.Requested)
	case machine.Ended:
		l.explain(e)
	case machine.Added:
		l.added(e)
	case machine.Removed:
		l.removed(e)
	case machine.Finish:
		l.verdict = &e.Ending
	}
}
