package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

const (
	// successorWait is how long a first-time set-up has to follow its temporary server with the real one.
	successorWait = 30 * time.Second
	// relayWindow is how close a wrapper's exit must be to its child's to count as passing on its status.
	relayWindow = 2 * time.Second
)

// Concerns reports whether the end of pid may be part of an ending, and so is worth reading the cgroup for.
func (m *Machine) Concerns(pid process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool {
		return p.phase == draining || p.phase == active && (p.supervises(pid) || p.subject() == 0)
	})
}

// Supervises reports whether pid is a program's own process, and not an orphan.
func (m *Machine) Supervises(pid process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.supervises(pid) })
}

func (p *program) supervises(pid process.PID) bool {
	return p.live() && (pid == p.command || pid == p.database)
}

func (e Exited) applyTo(m *Machine) {
	m.survey.forget(e.PID)
	p := m.owner(e.PID, e.Group)
	switch {
	case p == nil:
		m.unchanged = true
	case p.phase == draining:
		m.leftoverEnded(p, e)
	case e.PID == p.database:
		m.databaseEnded(p, e)
	case e.PID == p.command:
		m.commandEnded(p, e.Status)
	case p.subject() == 0 && e.Status != exitcode.Status{}:
		p.status = e.Status // a daemon that failed before it wrote its pid file
	default:
		m.unchanged = true
	}
}

func (m *Machine) commandEnded(p *program, status exitcode.Status) {
	p.command = 0
	succeeded := status == exitcode.Status{}
	switch {
	case p.database != 0:
		p.status, p.statusAt = status, m.now
	case p.cfg.PIDFile == "" || !succeeded:
		m.subjectEnded(p, status)
	default:
		p.statusAt = m.now // it has left a daemon, or awaitDatabase will find nothing left
	}
}

func (m *Machine) databaseEnded(p *program, e Exited) {
	if p.command == e.PID {
		p.command = 0
	}
	p.database, p.frozen = 0, false
	switch {
	case p.stop == nil && !p.wasReady && p.command != 0:
		p.status, p.successorBy = e.Status, m.now.Add(successorWait)
		m.log(model.Info, p, "pid %d from the pid file ended before it was ready; waiting %s for a successor", e.PID, human.Duration(successorWait))
	case e.Status.Unknown && p.status != exitcode.Status{} && m.now.Sub(p.statusAt) < relayWindow:
		m.subjectEnded(p, p.status)
	default:
		m.subjectEnded(p, e.Status)
	}
}

func (e ServerFound) applyTo(m *Machine) {
	if p := m.current(e.Run, active, draining); p != nil {
		p.database, p.databaseGroup, p.successorBy, p.frozen = e.PID, e.Group, time.Time{}, false
		if p.phase == active {
			p.status = exitcode.Status{}
			m.log(model.Info, p, "the pid file names pid %d as %s", e.PID, p.cfg.Name)
		}
	}
}

// awaitDatabase ends a run whose pid file will not name a process any more.
func (m *Machine) awaitDatabase(p *program) {
	switch {
	case p.database != 0:
	case p.stop == nil && p.command != 0 && (p.status == exitcode.Status{} || p.status.Unknown) && m.due(p.successorBy):
		// The temporary server's clean exit must not pass for the whole run's.
		m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("the pid file named no successor within %s of the end of a temporary %s; if its set-up takes longer, drop --pid-file",
			human.Duration(successorWait), p.cfg.Name))
		m.subjectEnded(p, p.status)
	case m.due(p.successorBy), p.command == 0 && (p.stop != nil || m.childless):
		m.subjectEnded(p, p.status)
	case p.command == 0:
		m.poll(slowPoll)
		if m.due(limit(p.statusAt, successorWait)) && !p.statusAt.IsZero() {
			p.statusAt = time.Time{}
			m.log(model.Warn, p, "the command has exited and left processes, but the pid file names none of them; check that --pid-file is the path that %s writes", p.cfg.Name)
		}
	}
}

// subjectEnded begins the end of a run: from here on, only leftovers remain.
func (m *Machine) subjectEnded(p *program, status exitcode.Status) {
	p.phase, p.status, p.endedAt, p.frozen = draining, status, m.now, false
	if p.stop == nil {
		p.stop = m.newStop(p, "", "", 0)
		m.do(EndChecks{p.id})
	}
	p.inherits = status.Unknown || slices.Contains(p.stop.sent, status.Signal)
	p.stop.freshFrom = m.survey.number + 1
	if r := p.stop.recipients[p.command]; r != nil && r.launcher {
		delete(p.stop.recipients, p.command) // it sat on the first signal; now it gets TERM
	}
	m.judgeOOM(p)
}

func (m *Machine) leftoverEnded(p *program, e Exited) {
	r, wasCommand := p.stop.recipients[e.PID], e.PID == p.command
	delete(p.stop.recipients, e.PID)
	if wasCommand {
		p.command = 0
	}
	if e.PID == p.database {
		p.database = 0
	}
	if !p.inherits || r != nil && r.killed || p.stop.excused || p.stop.cause == "" && !wasCommand {
		return
	}
	if !m.cleanStop(p, e.Status) {
		p.status, p.inherits, p.inherited = e.Status, false, !wasCommand
	}
}

func (m *Machine) cleanStop(p *program, status exitcode.Status) bool {
	facts := exitcode.Facts{Cause: exitcode.Stopped, Status: status, StopSignals: p.stop.sent}
	return p.policy().Decide(facts).Reason == exitcode.Stopped
}

func (e Childless) applyTo(m *Machine) { m.childless = bool(e) }
