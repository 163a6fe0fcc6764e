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

// orphanPause lets orphans gather, since waking up costs more than reaping. No status is lost by waiting.
const orphanPause = 5 * time.Millisecond

// crashSignals are those by which a process does not end on purpose.
var crashSignals = model.SignalSetOf(syscall.SIGSEGV, syscall.SIGBUS, syscall.SIGILL, syscall.SIGFPE, syscall.SIGABRT, syscall.SIGSYS, syscall.SIGTRAP)

// childWatch wakes the loop when a child has news. It reaps nothing itself, and rests after each call until it is resumed.
type childWatch struct {
	changed chan struct{}
	resumed chan time.Duration
}

func newChildWatch() childWatch {
	w := childWatch{changed: make(chan struct{}), resumed: make(chan time.Duration, 1)}
	go func() {
		for delay := range w.resumed {
			time.Sleep(delay)
			linux.AwaitChange()
			w.changed <- struct{}{}
		}
	}()
	return w
}

// resume has the watch go on after a delay.
func (w childWatch) resume(delay time.Duration) {
	select {
	case w.resumed <- delay:
	default:
	}
}

// reap collects the children that have news, but not so many that a signal
// has to wait. It returns how long the next ones can be left.
func (l *loop) reap() (pause time.Duration) {
	const batch = 256
	orphans := l.shared.Orphans.Load()
	named := slices.ContainsFunc(l.programs.list, func(p *program) bool { return p.cfg.Preset != "" || seeksServer(p.cfg) })
	for range batch {
		change, childless := linux.Reap(named)
		if change.PID != 0 {
			l.childChanged(change)
			continue
		}
		if childless != l.childless {
			l.noteChildless(childless)
		}
		if l.shared.Orphans.Load() > orphans {
			return orphanPause
		}
		break
	}
	return 0
}

func (l *loop) noteChildless(childless bool) {
	l.childless = childless
	for _, p := range l.programs.list {
		if childless && p.run != nil {
			p.run.endLastLineWait()
		}
	}
	l.dispatch(machine.Childless(childless))
}

func (l *loop) childChanged(change linux.Change) {
	pid := model.PID(change.PID)
	if change.Status.Stopped() || change.Status.Continued() {
		l.dispatch(machine.Frozen{PID: pid, Frozen: change.Status.Stopped()})
		return
	}
	status := linux.StatusOf(change.Status)
	if l.sideCommands.takeEnd(change, status) {
		return
	}
	if !l.machine.Supervises(pid) {
		l.shared.Orphans.Add(1)
		if l.cfg.Traits.LogOrphans || crashSignals.Has(status.Signal) {
			l.log.Print(model.Warn, "", fmt.Sprintf("reaped the orphan with pid %d, which %s", pid, howItEnded(status)))
		}
	}
	l.programs.forget(change)
	l.exited(machine.Exited{PID: pid, Group: model.PID(change.Group), Mark: change.Mark, Status: status, Name: change.Name})
}

// howItEnded words the status of a child that is no program, to follow "it" or "which".
func howItEnded(status exitcode.Status) string {
	if status.Signal != 0 {
		return "was killed by SIG" + signals.Name(status.Signal)
	}
	return fmt.Sprintf("exited with code %d", status.Code)
}

// exited reads the OOM count once more, since no notification is sure to come before an exit.
func (l *loop) exited(event machine.Exited) {
	if l.machine.Concerns(event) {
		l.countOOMKills()
		l.hearLastWords(event)
	}
	l.dispatch(event)
}
