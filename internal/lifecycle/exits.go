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
	// fromWrapper is that of a command which ended unasked beside its server.
	fromWrapper
)

// Concerns reports whether the end of pid may be part of an ending, and so is worth reading the cgroup for.
func (m *Machine) Concerns(pid process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool {
		return p.state == draining || p.mainLives() && (p.supervises(pid) || p.run.Main() == 0 || m.mayHaveMissedServer(p))
	})
}

// Supervises reports whether pid is a program's own process, and not an orphan.
func (m *Machine) Supervises(pid process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.supervises(pid) })
}

func (p *program) supervises(pid process.PID) bool {
	return p.hasProcesses() && (pid == p.run.Command || pid == p.run.Server || pid == p.run.server.sentinel)
}

func (e Childless) applyTo(m *Machine) { m.childless = bool(e) }

func (e Exited) applyTo(m *Machine) {
	m.survey.forget(e.PID)
	if m.phase == sweeping {
		m.closing.sweep.LeftoverEnded(e.PID)
		return
	}
	p := m.owner(process.Info{PID: e.PID, Group: e.Group, Mark: e.Mark})
	if p != nil && e.PID == p.run.Command {
		m.scriptEnded(p, e.Name)
	}
	switch {
	case p == nil:
		m.unchanged = true
	case p.state == draining:
		m.leftoverEnded(p, e)
	case e.PID == p.run.Server:
		m.serverEnded(p, e)
	case e.PID == p.run.server.sentinel:
		m.sentinelEnded(p)
	case e.PID == p.run.Command:
		m.commandEnded(p, e.Status)
	case p.run.Main() == 0 && e.Status != success:
		p.run.outcome.status = e.Status // It is a daemon that has failed before it wrote its pid file.
	case m.isMissedServer(p, e):
		m.missedServerEnded(p, e)
	default:
		m.unchanged = true
	}
}

func (m *Machine) commandEnded(p *program, status exitcode.Status) {
	r, byPIDFile := p.run, p.cfg.PIDFile != ""
	r.Command, r.server.commandEndedAt = 0, m.now
	if sig := p.rewrite(syscall.SIGTERM); p.cfg.Compat.TermGroupAtEnd && sig != 0 {
		m.do(Send{-r.Group, sig})
	}
	// The process in a pid file is meant to outlive its launcher, though not a manager that fails beside it.
	serverGoesOn := p.state == stopping || byPIDFile && (status == success || !r.wasReady)
	switch {
	case p.serverIsTemporary() && status != success && r.server.state != serverCrashed:
		m.mainEnded(p, status) // The set-up has failed, whatever its server goes on to do.
	case r.server.state == serverCrashed:
		if r.server.crash.status.Unknown && status != success {
			r.server.crash.status = status // The wrapper has passed on what candor could not see.
		}
		m.endWithCrash(p)
	case r.Server != 0 && serverGoesOn:
		r.outcome.status = status
		if p.state == stopping {
			r.stop.WrapperEnded(status)
		}
	case !byPIDFile || status != success:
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
		if status == success && p.cfg.PIDFile == "" && !r.HadServer && !r.nested.joined {
			plan.Completed = fmt.Sprintf("%s completed after %s", p.cfg.Name, human.Duration(m.now.Sub(r.startedAt)))
		}
		m.attachStop(p, plan)
	}
	if r.stop.MainEnded(status) {
		r.outcome.source = provisional
	}
	r.server.sentinel = 0
	m.judgeOOM(p)
}

func (m *Machine) leftoverEnded(p *program, e Exited) {
	r := p.run
	failed := r.stop.MayBlame(e.PID, e.Group, e.Status) && !p.isCleanStop(e.Status)
	// A script that is stopped before it has a server takes the pipes of its $(...) with it, and su passes
	// any signal on as TERM. Neither is the failure of a database.
	brokenPipe := e.Status == exitcode.Status{Signal: syscall.SIGPIPE} || e.Status == exitcode.Status{Code: 128 + int(syscall.SIGPIPE)}
	if (brokenPipe || p.endsCleanly(e.Status)) && m.seeksByName(p) && r.server.state == serverUnseen {
		failed = false
	}
	r.stop.LeftoverEnded(e.PID)
	switch {
	case e.PID == r.Server && !r.ServerHasSpoken:
		// Its status counts however its wrapper ended. If it had no signal, it ended first, and the news was only slower.
		first := len(r.stop.Sent()) == 0 && !p.endsCleanly(e.Status)
		switch signalled := len(r.stop.Sent()) > 0; {
		case failed && (first || signalled && p.isCleanStop(r.outcome.status)):
			r.outcome = outcome{e.Status, fromMain}
			m.judgeOOM(p)
		case signalled && r.stop.Origin() == stop.Itself:
			r.outcome.source = fromWrapper
		case r.outcome.source == provisional:
			r.outcome.source = fromMain
		}
		r.ServerHasSpoken = true
	case r.outcome.source != provisional || !failed || e.PID == r.Server:
	case e.PID == r.Command:
		r.outcome = outcome{e.Status, fromMain}
	default:
		r.outcome = outcome{e.Status, fromLeftover}
	}
	if e.PID == r.Command {
		r.Command = 0
	}
	if e.PID == r.Server {
		m.loseServer(p, serverDown)
	}
}

// isCleanStop reports whether a status would be clean as the answer to this run's stop.
func (p *program) isCleanStop(status exitcode.Status) bool {
	facts := exitcode.Facts{Cause: exitcode.Stopped, Status: status, StopSignals: p.stopSignals()}
	return p.policy().Decide(facts).Reason == exitcode.Stopped
}

// stopSignals returns the signals by which the program may die cleanly in its stop.
func (p *program) stopSignals() []syscall.Signal {
	caused := p.run.stop.Sent()
	if p.run.server.bornInStop {
		// The signal may have ended the script between the two forks of `server | cat`, and left the server no reader.
		caused = append(slices.Clone(caused), syscall.SIGPIPE)
	}
	if p.cfg.Stop.Hook == nil && p.run.stop.Origin() != stop.Itself || p.run.reason == "" {
		return caused
	}
	// A hook, candor's or the kubelet's, may have sent the signal in candor's place.
	return slices.Concat(caused, p.usualStopSignals())
}

func (p *program) usualStopSignals() []syscall.Signal {
	usual := []syscall.Signal{syscall.SIGTERM, syscall.SIGINT}
	if steps := p.cfg.Stop.Steps; len(steps) > 0 {
		usual = append(usual, steps[0].Signal)
	}
	return usual
}

// endsCleanly reports whether a status looks like the answer to somebody else's stop.
func (p *program) endsCleanly(status exitcode.Status) bool {
	facts := exitcode.Facts{Cause: exitcode.Stopped, Status: status, StopSignals: p.usualStopSignals()}
	return !status.Unknown && p.policy().Decide(facts).Reason == exitcode.Stopped
}
