package lifecycle

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

// moment is how long a leftover has to finish by itself before it is signalled.
const moment = 200 * time.Millisecond

const deafKillsLogged = 5

func (m *Machine) pollTree(p *program) {
	switch s := p.stop; {
	case m.survey.number < s.freshFrom, s.empties > 0:
		m.poll(0)
	case !s.killAt.IsZero():
		m.poll(fastPoll)
	default:
		m.pollSince(p.endedAt)
	}
}

// stopLeftovers signals candor's own children, and leaves each to stop its own.
func (m *Machine) stopLeftovers(p *program, tree []process.Info) {
	s := p.stop
	targets := slices.DeleteFunc(slices.Clone(tree), func(member process.Info) bool {
		return member.PID != member.Root && member.PID != p.database
	})
	// In `db | tee`, ending tee first would end the database by SIGPIPE.
	hasSource := slices.ContainsFunc(targets, func(member process.Info) bool { return !member.ReadsPipe })
	overdue := m.now.Sub(p.endedAt) >= p.cfg.Stop.LeftoverTimeout
	// All at once, because those that keep forking would never be old enough, or all gone, one by one.
	if overdue && s.cause != "" && slices.ContainsFunc(tree, func(member process.Info) bool { return !member.Zombie }) &&
		!slices.ContainsFunc(tree, s.mayBeStopping) {
		s.killAt, s.excused = m.now, true
		s.killWhy = "ignoring TERM (--leftover-timeout)"
		m.log(model.Warn, p, "sending KILL to all that is left, such as %s (pid %d), which ignores TERM (--leftover-timeout)", tree[0].Name, tree[0].PID)
		m.killTree(p, tree)
		return
	}
	for _, member := range targets {
		r := s.recipient(member.PID)
		if !r.adopted || member.ReadsPipe && hasSource && r.steps == 0 {
			r.adopted, r.seenAt = true, m.now
		}
		wait := moment
		if member.PID == p.command && p.status.Unknown && s.cause != "" {
			wait = relayWindow // only its exit can still tell how the stop went
		}
		if m.now.Sub(r.seenAt) < wait && member.PID != p.database {
			continue
		}
		sig := s.signal()
		// A script that has lost its database is no database: bash would sit on an INT.
		if member.Ignored.Has(sig) || member.PID == p.command && member.Launcher {
			sig = syscall.SIGTERM
		}
		if sig != s.signal() && r.steps > 0 && !r.launcher {
			r.steps = s.step // it has had its TERM
		}
		if m.offer(p, member, sig) {
			m.signalledLeftover(p, member)
		}
		switch {
		case !overdue || s.cause == "":
		case r.deaf && member.Ignored.Has(syscall.SIGTERM) && !r.killed:
			r.killed = true
			m.do(Send{member.PID, syscall.SIGKILL})
			if s.deafKills++; s.deafKills <= deafKillsLogged {
				m.log(model.Warn, p, "sending KILL to %s (pid %d), which ignores TERM (--leftover-timeout)", member.Name, member.PID)
			}
		case member.Launcher && sig == syscall.SIGINT && !r.nudged:
			r.nudged = true // bash sits on an INT for as long as its child runs
			m.sendStop(p, member.PID, syscall.SIGTERM)
		case !s.warned && !r.killed:
			s.warned = true
			m.log(model.Info, p, "still waiting for %s (pid %d) to finish", member.Name, member.PID)
		}
	}
}

// mayBeStopping is false for a process that no stop signal has reached or can.
func (s *stop) mayBeStopping(member process.Info) bool {
	r := s.recipient(member.PID)
	return !member.Zombie && (!member.Ignored.Has(syscall.SIGTERM) || !member.Ignored.Has(s.signal()) || r.steps > 0 && !r.deaf)
}

func (m *Machine) signalledLeftover(p *program, member process.Info) {
	if member.Stopped {
		m.do(Send{member.PID, syscall.SIGCONT})
	}
	if s := p.stop; s.cause == "" && p.status == (exitcode.Status{}) && p.cfg.PIDFile == "" && !p.nested && p != m.strays && !s.warned {
		s.warned = true
		m.log(model.Warn, p, "%s completed after %s but left %s (pid %d) running, which is stopped now. If that is the database, "+
			"keep it in the foreground or name its --pid-file", p.cfg.Name, human.Duration(p.endedAt.Sub(p.startedAt)), member.Name, member.PID)
	}
}

// stopBlind does what can be done with no view of /proc: it signals the process group.
func (m *Machine) stopBlind(p *program) {
	s := p.stop
	s.empties = 0
	switch {
	case p.phase == active:
		if s.killAt.IsZero() {
			m.signalUnseen(p)
		}
	case p == m.strays:
		m.conclude(p)
	case !s.killAt.IsZero():
		m.kill(p, -p.group, "its process group")
	case len(m.programs) > 1 && m.now.Sub(p.endedAt) >= p.cfg.Stop.LeftoverTimeout:
		m.conclude(p) // there is no telling when its part of the tree is gone
	case s.groupStep < s.step && m.now.Sub(p.endedAt) >= moment && !s.reachedLeftover():
		s.groupStep, s.groupUnseen = s.step, true
		m.sendStop(p, -p.group, s.signal())
	}
}

// stopEscaped stops the children that a blind stop cannot reach through the process group.
func (m *Machine) stopEscaped(p *program, children []process.Info) {
	if p.phase != draining || !p.stop.hookBy.IsZero() {
		return
	}
	children = slices.DeleteFunc(children, func(child process.Info) bool { return child.Group == p.group && p.stop.groupStep == p.stop.step })
	switch {
	case !p.stop.killAt.IsZero():
		m.killTree(p, children)
	case p.stop.step > 0:
		m.stopLeftovers(p, children)
	}
}
