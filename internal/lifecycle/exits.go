package lifecycle

import (
	"fmt"
	"slices"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/stop"
)

var success = exitcode.Status{}

// outcome is the status that a run's ending goes by.
type outcome struct {
	status exitcode.Status
	source source
}

// source says whose status that is.
type source uint8

const (
	// fromMain is the main process's own word.
	fromMain source = iota
	// provisional is a status that says little, as when a wrapper has died of the stop signal
	// while the database still flushes. The failure of a leftover replaces it.
	provisional
	fromLeftover
)

// Concerns reports whether the end of pid may be part of an ending, and so is worth reading the cgroup for.
func (m *Machine) Concerns(pid process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool {
		return p.state == draining || p.mainLives() && (p.supervises(pid) || p.run.Main() == 0)
	})
}

// Supervises reports whether pid is a program's own process, and not an orphan.
func (m *Machine) Supervises(pid process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.supervises(pid) })
}

func (p *program) supervises(pid process.PID) bool {
	return p.hasProcesses() && (pid == p.run.Command || pid == p.run.Server)
}

func (e Childless) applyTo(m *Machine) { m.childless = bool(e) }

func (e Exited) applyTo(m *Machine) {
	m.survey.forget(e.PID)
	if m.phase == sweeping {
		m.closing.sweep.LeftoverEnded(e.PID)
		return
	}
	switch p := m.owner(e.PID, e.Group); {
	case p == nil:
		m.unchanged = true
	case p.state == draining:
		m.leftoverEnded(p, e)
	case e.PID == p.run.Server:
		m.serverEnded(p, e)
	case e.PID == p.run.Command:
		m.commandEnded(p, e.Status)
	case p.run.Main() == 0 && e.Status != success:
		p.run.outcome.status = e.Status // It is a daemon that has failed before it wrote its pid file.
	default:
		m.unchanged = true
	}
}

func (m *Machine) commandEnded(p *program, status exitcode.Status) {
	r := p.run
	r.Command, r.server.commandEndedAt = 0, m.now
	if sig := p.rewrite(syscall.SIGTERM); p.cfg.Compat.TermGroupAtEnd && sig != 0 {
		m.do(Send{-r.Group, sig})
	}
	switch {
	case r.Server != 0:
		r.outcome.status = status
	case p.cfg.PIDFile == "" || status != success:
		m.mainEnded(p, status)
	}
	// Otherwise it has left a daemon, or awaitServer will find that nothing is left.
}

// mainEnded begins the end of a run. From here on only leftovers remain.
func (m *Machine) mainEnded(p *program, status exitcode.Status) {
	r, unasked := p.run, p.undisturbed()
	p.transition(draining)
	r.outcome, r.mainEndedAt, r.Frozen = outcome{status: status}, m.now, false
	if unasked {
		plan := m.plan(p, stop.Itself)
		if status == success && p.cfg.PIDFile == "" && !r.nested.joined {
			plan.Completed = fmt.Sprintf("%s completed after %s", p.cfg.Name, human.Duration(m.now.Sub(r.startedAt)))
		}
		m.attachStop(p, plan)
	}
	if status.Unknown || slices.Contains(r.stop.Sent(), status.Signal) {
		r.outcome.source = provisional
	}
	r.stop.MainEnded(status.Unknown)
	m.judgeOOM(p)
}

func (m *Machine) leftoverEnded(p *program, e Exited) {
	r := p.run
	killed, wasCommand := r.stop.LeftoverEnded(e.PID), e.PID == r.Command
	if wasCommand {
		r.Command = 0
	}
	if e.PID == r.Server {
		r.Server = 0
	}
	// With no request, only the command can be passing on the status of a server that candor could not see.
	speaksForRun := wasCommand || r.stop.Origin() != stop.Itself
	if r.outcome.source != provisional || killed || !speaksForRun || p.isCleanStop(e.Status) {
		return
	}
	r.outcome = outcome{e.Status, fromLeftover}
	if wasCommand {
		r.outcome.source = fromMain
	}
}

// isCleanStop reports whether a status would be clean as the answer to this run's stop.
func (p *program) isCleanStop(status exitcode.Status) bool {
	facts := exitcode.Facts{Cause: exitcode.Stopped, Status: status, StopSignals: p.run.stop.Sent()}
	return p.policy().Decide(facts).Reason == exitcode.Stopped
}
