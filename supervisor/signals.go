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

// takeTerminal finds out whether candor has a terminal to hand to the program.
func (l *loop) takeTerminal() {
	l.terminal = linux.Foreground()
	if l.terminal == nil || len(l.programs.list) == 0 || !l.programs.list[0].cfg.Traits.NewSession {
		return
	}
	if l.terminal.Release() {
		l.echoes = []syscall.Signal{syscall.SIGHUP, syscall.SIGCONT}
	} else {
		l.terminal = nil
	}
}

// receive takes a signal from the kernel.
func (l *loop) receive(sig syscall.Signal) {
	if i := slices.Index(l.echoes, sig); i >= 0 {
		l.echoes = slices.Delete(l.echoes, i, i+1)
		return
	}
	l.shared.Signals[sig].Add(1)
	if l.cfg.Frontend == nil || !l.cfg.Frontend.Intercept(sig) {
		l.signal(sig)
	}
}

// receivePending takes the signals that are waiting, but not so many that a storm could hold the loop.
func (l *loop) receivePending() {
	for range len(l.shared.Signals) {
		select {
		case sig := <-l.signals:
			l.receive(sig)
		default:
			return
		}
	}
}

// signal tells the machine of a signal.
func (l *loop) signal(sig syscall.Signal) {
	event := machine.Signal{Signal: sig}
	if slices.Contains(l.cfg.StopOn, sig) {
		l.stopRequested = true
		// What has happened already must not be put down to the request.
		l.reap()
		l.countOOMKills()
		event.StartupRefused, event.LiveRefused = l.shared.LastProbesFailed()
		if l.cfg.Frontend != nil {
			event.Failure = l.cfg.Frontend.StopRequested()
		}
	}
	l.dispatch(event)
}

// kill sends a signal to a process, or to a group if pid is negative.
func (l *loop) kill(pid int, sig syscall.Signal) {
	if pid == 0 || pid == -1 || pid == -syscall.Getpgrp() {
		return // those mean everyone, and candor's own group
	}
	err := linux.Kill(pid, sig)
	if err == nil || errors.Is(err, syscall.ESRCH) {
		return
	}
	l.shared.Errors[model.SignalErrors].Add(1)
	if !l.unsendable.Has(sig) {
		l.unsendable |= model.SignalSetOf(sig)
		l.log.Print(model.Error, "", fmt.Sprintf("cannot send SIG%s to pid %d (%v); give the container CAP_KILL, or run candor as the program's user",
			signals.Name(sig), max(pid, -pid), err))
	}
}
