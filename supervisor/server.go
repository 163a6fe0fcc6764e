package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// follow reports the end of a server or its canary.
func (l *loop) follow(e machine.Follow) {
	p, pid := l.programs.of(e.Run), e.Process.PID
	r := p.run
	var frozen func(bool)
	var shutdown *datadir.ShutdownEvidence
	if e.IsServer {
		r.endLastLineWait()
		r.watchOwn(e)
		shutdown = r.newShutdown(e.Process)
		r.shutdowns[pid] = shutdown
		if int(pid) == p.commandPID {
			return // The loop reaps it.
		}
		p.serverPID, frozen = int(pid), l.freezeReporter(r, pid)
		r.unverified.Store(shutdown)
		l.background.Go(func() { r.verifyEvidence(false) })
	}
	l.background.Go(func() {
		ended := serverEnded{run: r, pid: pid, shutdown: shutdown}
		ended.status = linux.Follow(r.ctx, int(pid), e.Process.StartTicks, frozen, func() {
			if ended.at = time.Now(); shutdown != nil {
				ended.inFiles, _ = background.Within(&background.Patient{Runner: l.background}, diskPatience, shutdown.InFiles)
			}
		})
		l.post(ended)
	})
}

// freezeReporter returns nil, which spares the polling, where a live check notices a freeze anyway or the user has not asked.
func (l *loop) freezeReporter(r *run, pid model.PID) func(bool) {
	if !r.cfg.ExitOnUnhealthy && r.cfg.PIDFile == "" || slices.ContainsFunc(r.cfg.Checks, func(c model.Check) bool { return c.Live }) {
		return nil
	}
	return func(frozen bool) { l.send(machine.Frozen{PID: pid, Frozen: frozen}) }
}

// warnOfPoorSight says so at the start if candor is meant to follow a server, and may not be able to.
func (l *loop) warnOfPoorSight() {
	for _, p := range l.programs.list {
		if !seeksServer(p.cfg) {
			continue
		}
		if why := linux.ProcUnreadable(); why != "" {
			l.log.Print(model.Warn, "", why+", so a server behind a wrapper may miss its stop signal, and its crash may go unseen; mount a plain /proc, or run the server as the command")
		}
		return
	}
}

func seeksServer(p *model.Program) bool { return p.PIDFile != "" || len(p.Server.Names) > 0 }

// serverEnded is the end of a server or its canary, which need not have been candor's own child.
type serverEnded struct {
	run      *run
	pid      model.PID
	status   exitcode.Status
	at       time.Time
	shutdown *datadir.ShutdownEvidence // nil for a canary
	inFiles  exitcode.Shutdown
}

func (m serverEnded) deliverTo(l *loop) {
	if p := l.programs.of(m.run.id); p != nil && p.serverPID == int(m.pid) {
		p.serverPID = 0
	}
	if m.shutdown != nil {
		if own := m.run.own.Load(); own != nil && own.Server.PID == m.pid {
			m.run.own.Store(nil)
		}
		delete(m.run.shutdowns, m.pid)
		m.run.serverEndedAt = m.at
	}
	l.reap() // if it was candor's own child, that gives the true status
	if m.run.ctx.Err() != nil || !l.machine.Supervises(m.pid) {
		return
	}
	if m.status.Unknown && m.shutdown != nil {
		ctx, cancel := context.WithTimeout(m.run.ctx, lastLineWait)
		if m.run.endLastLineWait = cancel; l.childless || len(m.run.shutdowns) > 0 {
			cancel()
		}
		l.background.Go(func() { l.readShutdown(ctx, m) })
	}
	l.exited(machine.Exited{PID: m.pid, Status: m.status})
}
