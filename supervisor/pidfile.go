package supervisor

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/lifecycle"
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
		ended := proc.Follow(r.ctx, pid, func(frozen bool) { l.send(lifecycle.Frozen{PID: process.PID(pid), Frozen: frozen}) })
		l.post(serverEnded{run: r, pid: process.PID(pid), status: ended})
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
