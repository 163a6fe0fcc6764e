package lifecycle

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/stop"
)

// successorWait is how long a first-time set-up has to follow its temporary server with the real one.
const successorWait = 30 * time.Second

// serverWatch is the wait for a process to appear in the pid file.
type serverWatch struct {
	successorBy    time.Time // set from the end of a server that was never ready, until the next appears
	commandEndedAt time.Time
	daemonOverdue  bool // the command has long ended, and the file still names nothing
}

func (e ServerFound) applyTo(m *Machine) {
	p := m.current(e.Run, starting, running, stopping, draining)
	if p == nil {
		return
	}
	r := p.run
	r.Server, r.ServerGroup, r.Frozen, r.server.successorBy = e.PID, e.Group, false, time.Time{}
	if p.mainLives() {
		r.outcome.status = success
		m.log(model.Info, p, "the pid file names pid %d as %s", e.PID, p.cfg.Name)
	}
}

func (m *Machine) serverEnded(p *program, e Exited) {
	r := p.run
	if r.Command == e.PID {
		r.Command = 0
	}
	r.Server, r.Frozen = 0, false
	switch {
	case p.state == starting && r.Command != 0:
		r.outcome.status, r.server.successorBy = e.Status, m.now.Add(successorWait)
		m.log(model.Info, p, "pid %d from the pid file ended before it was ready; waiting %s for a successor", e.PID, human.Duration(successorWait))
	case e.Status.Unknown && r.outcome.status != success && m.now.Sub(r.server.commandEndedAt) < stop.RelayWindow:
		m.mainEnded(p, r.outcome.status)
	default:
		m.mainEnded(p, e.Status)
	}
}

// awaitServer ends a run whose pid file will not name a process any more.
func (m *Machine) awaitServer(p *program) {
	r := p.run
	status := r.outcome.status
	switch {
	case r.Server != 0:
	case m.reached(r.server.successorBy):
		if p.undisturbed() && r.Command != 0 && (status == success || status.Unknown) {
			// The temporary server's clean exit must not pass for the whole run's.
			m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("the pid file named no successor within %s of the end of a temporary %s; if its set-up takes longer, drop --pid-file",
				human.Duration(successorWait), p.cfg.Name))
		}
		m.mainEnded(p, status)
	case r.Command == 0 && (p.state == stopping || m.childless):
		m.mainEnded(p, status)
	case m.reached(p.daemonOverdueAt()):
		r.server.daemonOverdue = true
		m.log(model.Warn, p, "the command has exited and left processes, but the pid file names none of them; check that --pid-file is the path that %s writes", p.cfg.Name)
	}
}

// awaitsDaemon reports whether the command has ended well, and its daemon is still to appear in the pid file.
func (p *program) awaitsDaemon() bool { return p.mainLives() && p.run.Main() == 0 }

func (p *program) daemonOverdueAt() time.Time {
	if !p.awaitsDaemon() || p.run.server.daemonOverdue {
		return time.Time{}
	}
	return p.run.server.commandEndedAt.Add(successorWait)
}
