package supervisor

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

func (l *loop) reportPanic(fault any) {
	l.warnAndCount(model.InternalErrors, "", fmt.Sprintf("internal error, please report it: %v %s", fault, debug.Stack()))
}

// runAfterPanic takes over after a panic in the supervisor's event loop. It trusts no state but the programs' pids, and does the least that
// an init must: forward signals, reap, and outlive its children.
func (l *loop) runAfterPanic(fault any, children childWatch) exitcode.Ending {
	l.reportPanic(fault)
	facts := exitcode.Facts{Program: "the program", Status: exitcode.Status{Unknown: true}}
	var leftoverTimeout <-chan time.Time
	for {
		change, childless := linux.Reap(false)
		if childless {
			return exitcode.Policy{}.Decide(facts)
		}
		if change.PID != 0 {
			if p := l.programs.clearPID(change); p != nil && p.cfg.Main && facts.Status.Unknown {
				facts.Program, facts.Status = p.cfg.Name, linux.ExitStatusOf(change.Status)
				l.kill(-change.PID, syscall.SIGTERM)
				if facts.Trigger == "" {
					l.forwardAfterPanic(l.cfg.StopOn[0], new(exitcode.Facts))
					leftoverTimeout = time.After(p.cfg.Stop.LeftoverTimeout)
				}
			}
			continue
		}
		children.resume(0)
		select {
		case <-children.changed:
		case sig := <-l.signals:
			l.forwardAfterPanic(sig, &facts)
		case <-leftoverTimeout:
			return exitcode.Policy{}.Decide(facts)
		}
	}
}

// forwardAfterPanic sends a signal to each program's database server, or if none is known, to the process that candor spawned. A signal
// that asks candor to stop is replaced by the program's own first stop signal, and is noted in facts, which decide the exit code.
func (l *loop) forwardAfterPanic(received syscall.Signal, facts *exitcode.Facts) {
	for _, p := range l.programs.list {
		sig := received
		if l.isStopSignal(sig) {
			l.stopRequested = true
			if steps := p.cfg.Stop.Steps; len(steps) > 0 {
				sig = steps[0].Signal
			}
			facts.Trigger, facts.Detail, facts.StopSignals = exitcode.Stopped, "a signal to candor", []syscall.Signal{received, sig}
		}
		l.kill(cmp.Or(p.serverPID, p.commandPID), sig)
	}
}
