package supervisor

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/signals"
)

func (l *loop) perform(effect lifecycle.Effect) {
	switch e := effect.(type) {
	case lifecycle.Send:
		l.kill(int(e.To), e.Signal)
	case lifecycle.Suspend:
		l.kill(os.Getpid(), syscall.SIGSTOP)
	case lifecycle.Prepare:
		l.prepare(e.Run)
	case lifecycle.Spawn:
		l.spawn(e.Run)
	case lifecycle.EndChecks:
		l.endChecks(e.Run)
	case lifecycle.RunHook:
		l.runHook(e.Run)
	case lifecycle.KillHook:
		l.board.Errors[status.HookErrors].Add(1)
		l.programs[e.Run.Program].run.killHook()
	case lifecycle.Release:
		if r := l.programs[e.Run.Program].run; r != nil {
			r.release()
		}
	case lifecycle.Survey:
		l.survey(e)
	case lifecycle.Log:
		l.log.Print(e.Level, e.Program, e.Text)
	case lifecycle.Reply:
		l.tickets[e.Ticket] <- e.Problem
		delete(l.tickets, e.Ticket)
	case lifecycle.Started:
		l.started(e)
	case lifecycle.BecameReady:
		l.becameReady(e.Run)
	case lifecycle.Stopping:
		l.markStopping(e)
		l.noteStopping(e)
	case lifecycle.Ended:
		l.logEnding(e)
		l.ended(e)
	case lifecycle.Finish:
		l.verdict = &e.Ending
	}
}

func (l *loop) kill(pid int, sig syscall.Signal) {
	if pid >= -1 && pid <= 0 || pid < 0 && -pid == syscall.Getpgrp() {
		return // those mean everyone, and candor's own group
	}
	err := syscall.Kill(pid, sig)
	if err == nil || errors.Is(err, syscall.ESRCH) {
		return
	}
	l.board.Errors[status.SignalErrors].Add(1)
	if !l.refused[sig] {
		l.refused[sig] = true
		l.log.Print(model.Error, "", fmt.Sprintf("cannot send SIG%s to pid %d (%v); give the container CAP_KILL, or run candor as the program's user",
			signals.Name(sig), max(pid, -pid), err))
	}
}

func (l *loop) survey(request lifecycle.Survey) {
	note := l.notes.written
	l.background(func() {
		// The stop signal follows this survey, and the program may answer it by writing the same file.
		await(note, noteHeadStart)
		result := lifecycle.Surveyed(proc.Survey(process.Query(request)))
		l.post(func() { l.dispatch(l.withoutHelpers(result)) })
	})
}

// logEnding leaves the ending that ends the container to close, as the last line.
func (l *loop) logEnding(e lifecycle.Ended) {
	p := l.cfg.Programs[e.Run.Program]
	if e.Next == "" && p.Main && len(l.programs) == 1 {
		return
	}
	l.log.Ending(severity(e.Ending.Reason), p.Name, e.Ending, e.Next)
}

func severity(reason exitcode.Reason) model.Level {
	if reason.Failure() {
		return model.Error
	}
	return model.Info
}
