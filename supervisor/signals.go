package supervisor

import (
	"errors"
	"fmt"
	"slices"
	"syscall"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// takeTerminal sets l.terminal if candor is in the foreground of a terminal that it can hand to the program.
// If the program will start a new session, candor releases the terminal here, since a terminal belongs to one session.
func (l *loop) takeTerminal() {
	l.terminal = linux.ForegroundTerminal()
	if l.terminal == nil || len(l.programs.list) == 0 || !l.programs.list[0].cfg.Traits.NewSession {
		return
	}
	if l.terminal.Release() {
		l.ignoreOnce = []syscall.Signal{syscall.SIGHUP, syscall.SIGCONT} // The kernel sends these to a session leader that gives up its terminal.
	} else {
		l.terminal = nil
	}
}

func (l *loop) isStopSignal(sig syscall.Signal) bool { return slices.Contains(l.cfg.StopOn, sig) }

func (l *loop) receiveSignal(sig syscall.Signal) {
	if i := slices.Index(l.ignoreOnce, sig); i >= 0 {
		l.ignoreOnce = slices.Delete(l.ignoreOnce, i, i+1)
		return
	}
	l.shared.Signals[sig].Add(1)
	if l.cfg.Frontend == nil || !l.cfg.Frontend.Intercept(sig) {
		l.dispatchSignal(sig)
	}
}

// receivePendingSignals handles the signals that are queued, up to a fixed number, so that a storm of signals
// cannot keep candor from its other work.
func (l *loop) receivePendingSignals() {
	for range len(l.shared.Signals) {
		select {
		case sig := <-l.signals:
			l.receiveSignal(sig)
		default:
			return
		}
	}
}

func (l *loop) dispatchSignal(sig syscall.Signal) {
	event := machine.Signal{Signal: sig}
	if l.isStopSignal(sig) {
		l.stopRequested = true
		// Tell the state machine first of any exit or OOM kill that has already happened, so that it is not taken for a result of the stop.
		l.reap()
		l.countOOMKills()
		event.StartupProbeFailed, event.LivenessProbeFailed = l.shared.LastProbesFailed()
		if l.cfg.Frontend != nil {
			event.Failure = l.cfg.Frontend.StopRequested()
		}
	}
	l.dispatch(event)
}

// kill sends a signal to a process, or to a group if pid is negative.
func (l *loop) kill(pid int, sig syscall.Signal) {
	if pid == 0 || pid == -1 || pid == -syscall.Getpgrp() {
		return // To kill(2), -1 means every process, and the other two values mean candor's own group.
	}
	err := linux.Kill(pid, sig)
	if err == nil || errors.Is(err, syscall.ESRCH) {
		return
	}
	l.shared.Errors[model.SignalErrors].Add(1)
	if !l.failedSignals.Has(sig) {
		l.failedSignals |= model.SignalSetOf(sig)
		l.log.Print(model.Error, "", fmt.Sprintf("cannot send SIG%s to pid %d (%v); "+
			"give the container CAP_KILL, or run candor as the program's user", signals.Name(sig), max(pid, -pid), err))
	}
}
