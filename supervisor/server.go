package supervisor

import (
	"slices"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/process"
)

// followPIDFile reports on each server that the pid file names, one after another. It runs off the loop.
func (l *loop) followPIDFile(r *run) {
	for r.ctx.Err() == nil {
		pid := r.pidFile.Await(r.ctx)
		if pid == 0 {
			return
		}
		group, _ := syscall.Getpgid(pid)
		l.post(serverFound{Run: r.id, PID: process.PID(pid), Group: process.PID(group)})
		ended := proc.Follow(r.ctx, pid, 0, l.freezeReporter(r, process.PID(pid)))
		l.post(serverEnded{run: r, pid: process.PID(pid), status: ended})
	}
}

// freezeReporter returns nil where a live check notices a freeze anyway, which spares the polling.
func (l *loop) freezeReporter(r *run, pid process.PID) func(bool) {
	if slices.ContainsFunc(r.cfg.Checks, func(c model.Check) bool { return c.Live }) {
		return nil
	}
	return func(frozen bool) { l.send(lifecycle.Frozen{PID: pid, Frozen: frozen}) }
}

// follow reports the end of a process that the machine has found by its name.
func (l *loop) follow(e lifecycle.Follow) {
	p := l.programs.of(e.Run)
	if e.IsServer {
		p.serverPID = int(e.PID)
	}
	r := p.run
	var frozen func(bool)
	if e.IsServer && r.cfg.ExitOnUnhealthy { // Only a user who wants candor to act on a freeze pays for the polling.
		frozen = l.freezeReporter(r, e.PID)
	}
	l.background.Go(func() {
		l.post(serverEnded{run: r, pid: e.PID, status: proc.Follow(r.ctx, int(e.PID), e.Born, frozen)})
	})
}

// warnOfPoorSight says so at the start if candor is meant to follow a server, and may not be able to.
func (l *loop) warnOfPoorSight() {
	for _, p := range l.programs.list {
		if p.cfg.PIDFile == "" && len(p.cfg.Server.Names) == 0 {
			continue
		}
		if why := proc.PoorSight(); why != "" {
			l.log.Print(model.Warn, "", why+", so a server behind a wrapper may miss its stop signal, and its crash may go unseen; mount a plain /proc, or run the server as the command")
		}
		return
	}
}

// serverFound says which process is a program's server.
type serverFound lifecycle.ServerFound

func (m serverFound) deliverTo(l *loop) {
	if p := l.programs.of(m.Run); p != nil {
		p.serverPID = int(m.PID)
	}
	l.dispatch(lifecycle.ServerFound(m))
}

// serverEnded is the end of a server, which need not have been candor's own child.
type serverEnded struct {
	run    *run
	pid    process.PID
	status exitcode.Status
}

func (m serverEnded) deliverTo(l *loop) {
	if p := l.programs.of(m.run.id); p != nil && p.serverPID == int(m.pid) {
		p.serverPID = 0
	}
	l.reap() // if it was candor's own child, that gives the true status
	if m.run.ctx.Err() == nil && l.machine.Supervises(m.pid) {
		l.exited(lifecycle.Exited{PID: m.pid, Status: m.status})
	}
}
