package lifecycle

import (
	"cmp"
	"slices"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

func (m *Machine) beginKilling(p *program, why string) {
	s := p.stop
	s.killAt, s.killWhy, s.freshFrom = m.now, why, m.survey.number+1
	if p.phase != active {
		return
	}
	if p.command != 0 {
		m.do(Send{-p.group, syscall.SIGKILL})
	}
	m.kill(p, p.subject(), p.cfg.Name)
}

// kill sends KILL, which the ending then has to admit.
func (m *Machine) kill(p *program, pid process.PID, name string) {
	p.stop.recipient(pid).killed = true
	m.do(Send{pid, syscall.SIGKILL})
	if p.stop.killed == "" && !p.stop.excused {
		p.stop.killed = name + ", " + p.stop.killWhy
		m.log(model.Warn, p, "sending KILL to %s", p.stop.killed)
	}
}

// abandon ends a run whose processes outlast KILL, so that a stop always ends.
func (m *Machine) abandon(p *program) {
	m.log(model.Error, p, "processes of %s are still there %s after KILL, stuck on a disk or not candor's to signal; giving up on them",
		p.cfg.Name, human.Duration(patience))
	if p.phase == active {
		m.subjectEnded(p, exitcode.Status{Signal: syscall.SIGKILL})
	}
	p.stop.killed = cmp.Or(p.stop.killed, "what was left, "+p.stop.killWhy)
	// The old tree is not gone, so nothing may start beside it.
	p.stop.abandoned, m.abandoned = true, true
	m.conclude(p)
}

func (m *Machine) killTree(p *program, tree []process.Info) {
	// A group's signal cannot be outrun by forking.
	var groups []process.PID
	for _, member := range tree {
		if member.Group > 1 && !slices.Contains(groups, member.Group) && (member.Group == p.group || !m.leadsProgram(member.Group)) {
			groups = append(groups, member.Group)
			m.do(Send{-member.Group, syscall.SIGKILL})
		}
	}
	for _, member := range tree {
		if !member.Zombie {
			m.kill(p, member.PID, member.Name)
		}
	}
}

func (m *Machine) leadsProgram(group process.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.live() && p.group == group })
}
