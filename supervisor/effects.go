package supervisor

import (
	"os"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// backlog holds back effects (the actions that the state machine asks for) while a goroutine searches a program's output and volume for why
// the program ended. Otherwise a later effect, such as the log line of a restart, would be recorded ahead of the ending.
type backlog struct {
	waiting bool // a cause is being looked for, so effects are held back
	effects []machine.Effect
}

// performOrQueue performs an effect now, or adds it to the backlog.
func (l *loop) performOrQueue(effect machine.Effect) {
	if l.backlog.waiting && !isUrgent(effect) {
		l.backlog.effects = append(l.backlog.effects, effect)
	} else {
		l.perform(effect)
	}
}

// isUrgent reports whether an effect acts on processes or is needed to stop them. Such an effect
// skips the backlog, since the search for a cause reads a volume that may hang.
func isUrgent(effect machine.Effect) bool {
	switch effect.(type) {
	case machine.Send, machine.Suspend, machine.TakeSnapshot, machine.RunPreStop, machine.KillPreStop,
		machine.EndChecks, machine.WatchServer, machine.Spawn, machine.WatchExit, machine.ValidateDataDir, machine.AddCheck:
		return true
	}
	return false
}

// perform carries out one effect of the state machine. Whatever may block is begun in the background.
func (l *loop) perform(effect machine.Effect) {
	switch e := effect.(type) {
	case machine.Send:
		l.kill(int(e.To), e.Signal)
	case machine.Suspend:
		l.kill(os.Getpid(), syscall.SIGSTOP)
	case machine.Prepare:
		l.beginRun(e.Run)
	case machine.Spawn:
		l.spawn(l.programs.of(e.Run))
	case machine.WatchExit:
		l.watchExit(e)
	case machine.ValidateDataDir:
		l.admitRunningServer(e)
	case machine.AddCheck:
		l.addCheck(e)
	case machine.EndChecks:
		if p := l.programs.of(e.Run); p != nil {
			p.run.cancelChecks()
			l.watchForRefusedStop(p.run)
		}
	case machine.WatchServer:
		l.watchStoppingServer(e)
	case machine.RunPreStop:
		l.beginPreStop(l.programs.of(e.Run).run)
	case machine.KillPreStop:
		l.shared.Errors[model.PreStopErrors].Add(1)
		l.programs.of(e.Run).run.cancelPreStop()
	case machine.Release:
		if r := l.programs.of(e.Run).run; r != nil {
			r.cancel()
		}
	case machine.TakeSnapshot:
		l.takeSnapshot(e)
	case machine.SetupChanged:
		l.recordSetup(e)
	case machine.Log:
		l.log.Print(e.Level, e.Program, e.Text)
	case machine.Reply:
		l.pendingRequests.replies = append(l.pendingRequests.replies, e)
	case machine.Started:
		l.recordStart(e)
	case machine.BecameReady:
		l.recordReady(l.programs.of(e.Run))
	case machine.BecameUnready:
		l.restartChecks(l.programs.of(e.Run).run)
	case machine.StopBegan:
		l.recorder.RecordStopBegun(e.Detail)
		l.terminationLog.WriteStopping(l.programs.describe(), e.Detail, e.Requested)
	case machine.Ended:
		l.diagnose(e)
	case machine.ProgramAdded:
		l.addProgram(e)
	case machine.ProgramRemoved:
		l.removeProgram(e)
	case machine.Finish:
		l.finalEnding = &e.Ending
	}
}

func (l *loop) recordStart(e machine.Started) {
	p := l.programs.of(e.Run).cfg
	start := model.ProgramStart{
		Open:  model.OpenRun{Name: p.Name, StartedAt: time.Now().UTC(), NeverReady: p.HasReadyChecks()},
		Main:  p.Main,
		First: e.First && !l.removedAfterRunning[p.Name],
	}
	l.outer.Send(control.Report{Started: &start})
	l.recorder.RecordStart(start)
}

func (l *loop) recordReady(p *program) {
	close(p.run.ready)
	// DataFilling means that the data directory was empty at the start and the program is not yet ready, so it no longer applies. The
	// periodic check of the directory will record whether it holds data.
	if l.recorder.DataState(p.cfg.Data.Dir) == model.DataFilling {
		l.recorder.SetDataState(p.cfg.Data.Dir, model.NoDataRecorded)
	}
	l.recorder.RecordReady(p.cfg.Name)
}
