package machine

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// Mark is what the driver gives a run's command where there are several programs, so that its orphans can be told apart.
func (id RunID) Mark() model.Mark { return model.Mark(id.Program + 1) }

// owner returns the program that a child of candor belongs to, or nil. The surest evidence decides.
func (m *Machine) owner(child model.Process) *program {
	var kin *program
	for _, p := range m.programs {
		if p.supervises(child.PID) {
			return p
		}
		if p.hasProcesses() && (m.isAlone(p) || p.isKin(child)) {
			kin = p
		}
	}
	if kin != nil || child.Mark != model.NoMark || m.cfg.Traits.AbandonLeftovers {
		return kin
	}
	// It has left its group and has no mark, as happens behind su. A guess counts only if it fits one program alone.
	if p := m.onlyOne(func(p *program) bool { return slices.Contains(p.cfg.Server.Names, child.Name) }); p != nil {
		return p
	}
	return m.onlyOne(func(p *program) bool {
		// Under a front end nothing has a mark, so this would take every other program's daemon.
		return m.cfg.Frontend == nil && p.cfg.PIDFile != "" && p.hasProcesses() && p.run.youngestServer == 0 && child.PID > p.run.Group
	})
}

// isAlone reports whether every process counts as a program's. That is never so of a helper, whose daemon runs on.
func (m *Machine) isAlone(p *program) bool { return len(m.programs) == 1 && p.cfg.Main }

func (p *program) isKin(child model.Process) bool {
	return child.Mark == p.id.Mark() || child.Group == p.run.Group || p.ending() && p.run.stop.Knows(child.PID)
}

// onlyOne returns the program that fits, if no other does and it has processes.
func (m *Machine) onlyOne(fits func(*program) bool) *program {
	i := slices.IndexFunc(m.programs, fits)
	if i < 0 || !m.programs[i].hasProcesses() || slices.ContainsFunc(m.programs[i+1:], fits) {
		return nil
	}
	return m.programs[i]
}

// noticeLostDaemon ends a run whose command has left nothing that could write the pid file. With
// a single program, being childless tells that. The processes that belong to nobody might be its own.
func (m *Machine) noticeLostDaemon(p *program, tree, unowned []model.Process) {
	if !p.awaitsDaemon() || len(m.programs) == 1 {
		return
	}
	w := p.run
	// One survey can miss a process that forks and exits while /proc is being read.
	seenEmpty := w.daemonMissing
	w.daemonMissing = len(tree) == 0 && (len(unowned) == 0 || w.daemonOverdue)
	if seenEmpty && w.daemonMissing {
		m.mainEnded(p)
	}
}
