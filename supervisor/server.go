package supervisor

import (
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// tracksServer reports whether the settings say how to find a server among a program's processes.
func tracksServer(p *model.Program) bool { return p.PIDFile != "" || len(p.Server.Names) > 0 }

// expectsServer reports whether a program is known to run a server.
func expectsServer(p *model.Program) bool { return p.Preset != "" || tracksServer(p) }

// pollForKnownServer tells the state machine if a main program (one whose end ends the container) that was not known to be a database execs
// a known server, as a script may with `exec postgres`. That database's built-in settings then supply whichever of --stop-signal, --ready
// and --live the user has not set. The kernel does not announce an exec, so this polls, less and less often.
func (l *loop) pollForKnownServer(r *run) {
	const firstDelay, longestDelay = 200 * time.Millisecond, time.Minute
	if !r.cfg.Main || r.cfg.UnsetByUser == (model.UnsetByUser{}) {
		return
	}
	l.background.Go(func() {
		for delay := firstDelay; background.Sleep(r.ctx, delay, nil); delay = min(delay*3/2, longestDelay) {
			if db := database.OfServer(linux.Cmdline(r.commandPID)); db != nil {
				l.postEvent(machine.DatabaseRecognised{Run: r.id, Database: db})
				return
			}
		}
	})
}

// processEnd is what watchExit learns when a process ends.
type processEnd struct {
	pid    model.PID
	status exitcode.Status
	at     time.Time
	// evidence reads the server's log and files for signs of a clean shutdown. It is nil unless the process was a server.
	evidence *datadir.ShutdownEvidence
	// inFiles is whether the server's pid file, or Postgres's pg_control, showed a clean shutdown at the moment that it ended.
	inFiles exitcode.Shutdown
}

// watchExit watches for the end of a process that need not be candor's child. The process is a database server, or a child such as
// Postgres's checkpointer, which the server replaces only after a crash, so that the child's end reveals the crash.
func (l *loop) watchExit(e machine.WatchExit) {
	p, end := l.programs.of(e.Run), processEnd{pid: e.Process.PID}
	r := p.run
	var reportFrozen func(bool)
	if e.IsServer {
		r.shutdown.cancelLastLineWait()
		r.watchServerDir(e.Process)
		end.evidence = r.newShutdownEvidence(e.Process)
		r.shutdown.evidenceByPID[end.pid] = end.evidence
		if int(end.pid) == p.commandPID {
			return // The server is candor's own child, so l.reap will see its exit.
		}
		p.serverPID, reportFrozen = int(end.pid), l.freezeReporter(r, end.pid)
		r.shutdown.notYetServing.Store(end.evidence)
		l.background.Go(func() { r.shutdown.noteReadableSources(false) })
	}
	l.background.Go(func() {
		end.status = linux.WaitForExit(r.ctx, int(end.pid), e.Process.StartTicks, reportFrozen, func() {
			end.at = time.Now()
			if end.evidence != nil {
				end.inFiles, _ = background.CallWithTimeout(&background.SerialCaller{Runner: l.background}, volumeTimeout, end.evidence.FromFiles)
			}
		})
		l.post(func() { l.handleWatchedExit(r, end) })
	})
}

// freezeReporter returns a function that tells the machine when a server is frozen, as by SIGSTOP, or continued. Detecting a freeze means
// polling /proc, so it is done only if a pid file or `--on-unhealthy exit` is set, and there is no liveness check, which would notice the
// freeze anyway. Otherwise freezeReporter returns nil.
func (l *loop) freezeReporter(r *run, pid model.PID) func(frozen bool) {
	wanted := r.cfg.ExitOnUnhealthy || r.cfg.PIDFile != ""
	if !wanted || slices.ContainsFunc(r.cfg.Checks, func(c model.Check) bool { return c.Live }) {
		return nil
	}
	return func(frozen bool) { l.postEvent(machine.Frozen{PID: pid, Frozen: frozen}) }
}

func (l *loop) handleWatchedExit(r *run, end processEnd) {
	if p := l.programs.of(r.id); p != nil && p.serverPID == int(end.pid) {
		p.serverPID = 0
	}
	if end.evidence != nil {
		if dir := r.serverDir.Load(); dir != nil && dir.Server.PID == end.pid {
			r.serverDir.Store(nil)
		}
		delete(r.shutdown.evidenceByPID, end.pid)
		r.shutdown.lastServerEnd = end.at
	}
	l.reap() // If the process was reparented to candor, reaping it gives its true exit status.
	if r.ctx.Err() != nil || !l.machine.Supervises(end.pid) {
		return
	}
	if end.status.Unknown && end.evidence != nil {
		l.inferShutdown(r, end)
	}
	l.dispatchExit(machine.Exited{PID: end.pid, Status: end.status})
}
