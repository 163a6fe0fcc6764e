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

// orphanPause is how long candor waits after reaping an orphan before it looks for more. Waking candor costs more than reaping one process,
// so it is cheaper to let zombies gather for a moment and reap several at once.
const orphanPause = 5 * time.Millisecond

// crashSignals are the signals that mean a crash. An orphan that one of them kills is logged.
var crashSignals = model.SignalSetOf(syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGSYS, syscall.SIGTRAP)

// childWatch wakes the loop (the goroutine that owns the supervisor's state) when a child has ended, stopped or continued. It reaps nothing
// itself, and after each wake-up it is idle until resume is called.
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

// reap collects the children that have changed state, at most 256 per call, so that a flood of exits cannot delay the handling of a signal.
// It returns how long the loop may pause before it reaps again.
func (l *loop) reap() (pause time.Duration) {
	const batch = 256
	orphans := l.shared.Orphans.Load()
	// A database server that daemonises may end before candor has found it in /proc. Then only the
	// zombie's name shows that it was the server.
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

// describeExit words the exit status of a process as the rest of a sentence, such as "exited with code 1".
func describeExit(status exitcode.Status) string {
	if status.Signal != 0 {
		return "was killed by SIG" + signals.Name(status.Signal)
	}
	return fmt.Sprintf("exited with code %d", status.Code)
}

// dispatchExit tells the state machine of an exit, but first of any OOM kill or line of output that may explain the exit. It reads the
// count of OOM kills itself, because the kernel's notification may come later than the exit.
func (l *loop) dispatchExit(event machine.Exited) {
	if l.machine.MayAffectEnding(event) {
		l.countOOMKills()
		l.scanOutputBeforeExit(event)
	}
	l.dispatch(event)
}
