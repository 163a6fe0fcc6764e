package supervisor

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// orphanPause is the delay after reaping an orphan, so that the next wake-up, which costs more than the reaping, finds several.
// Those that end meanwhile wait as zombies.
const orphanPause = 5 * time.Millisecond

// crashSignals are the signals that mean a crash. An orphan that one of them kills is logged.
var crashSignals = model.SignalSetOf(syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGSYS, syscall.SIGTRAP)

// childWatch wakes the loop when a child has ended, stopped or continued. It reaps nothing itself, and after each wake-up waits for resume.
type childWatch struct {
	changed     chan struct{}
	resumeAfter chan time.Duration
}

func newChildWatch() childWatch {
	w := childWatch{changed: make(chan struct{}), resumeAfter: make(chan time.Duration, 1)}
	go func() {
		for delay := range w.resumeAfter {
			time.Sleep(delay)
			linux.WaitForChildEvent()
			w.changed <- struct{}{}
		}
	}()
	return w
}

// resume makes the watch wait for the next change, after a delay.
func (w childWatch) resume(delay time.Duration) {
	select {
	case w.resumeAfter <- delay:
	default:
	}
}

// reap collects the children that have changed state, but not so many that a signal
// has to wait. It returns how long the loop may pause before it reaps again.
func (l *loop) reap() (pause time.Duration) {
	const batch = 256
	orphans := l.shared.Orphans.Load()
	// A server may be orphaned and end before candor has found it in /proc. Then only the zombie's name shows that it was the server.
	withName := slices.ContainsFunc(l.programs.list, func(p *program) bool { return expectsServer(p.cfg) })
	for range batch {
		change, childless := linux.Reap(withName)
		if change.PID != 0 {
			l.childChanged(change)
			continue
		}
		if childless != l.childless {
			l.setChildless(childless)
		}
		if l.shared.Orphans.Load() > orphans {
			return orphanPause
		}
		break
	}
	return 0
}

func (l *loop) setChildless(childless bool) {
	l.childless = childless
	for _, p := range l.programs.list {
		if childless && p.run != nil {
			p.run.shutdown.cancelLastLineWait()
		}
	}
	l.dispatch(machine.Childless(childless))
}

func (l *loop) childChanged(change linux.ChildEvent) {
	pid := model.PID(change.PID)
	if change.Status.Stopped() || change.Status.Continued() {
		l.dispatch(machine.Frozen{PID: pid, Frozen: change.Status.Stopped()})
		return
	}
	status := linux.ExitStatusOf(change.Status)
	if l.helpers.claimExit(change, status) {
		return
	}
	if !l.machine.Supervises(pid) {
		l.shared.Orphans.Add(1)
		if l.cfg.Traits.LogOrphans || crashSignals.Has(status.Signal) {
			l.log.Print(model.Warn, "", fmt.Sprintf("reaped the orphan with pid %d, which %s", pid, describeExit(status)))
		}
	}
	l.programs.clearPID(change)
	l.dispatchExit(machine.Exited{PID: pid, Group: model.PID(change.Group), OwnerTag: change.OwnerTag, Status: status, Name: change.Name})
}

// describeExit words the exit status of an orphan or a helper, to follow "it" or "which".
func describeExit(status exitcode.Status) string {
	if status.Signal != 0 {
		return "was killed by SIG" + signals.Name(status.Signal)
	}
	return fmt.Sprintf("exited with code %d", status.Code)
}

// dispatchExit tells the machine of an exit, after any OOM kills and output that may explain it.
// It reads the count of OOM kills itself, because the kernel's notification may come later than the exit.
func (l *loop) dispatchExit(event machine.Exited) {
	if l.machine.MayAffectEnding(event) {
		l.countOOMKills()
		l.scanOutputBeforeExit(event)
	}
	l.dispatch(event)
}
