package machine

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// OwnerTag returns the run's owner tag: a number that its command's descendants inherit, so that an orphan can be traced to its program.
func (id RunID) OwnerTag() model.OwnerTag { return model.OwnerTag(id.Program + 1) }

// Supervises reports whether pid is a program's command (the process that candor started) or its database server, or is the child
// of that server whose replacement would show a crash, such as Postgres's checkpointer.
func (m *Machine) Supervises(pid model.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.supervises(pid) })
}

func (p *program) supervises(pid model.PID) bool {
	return p.hasRun() && (pid == p.run.CommandPID || p.run.IsServer(pid) || pid == p.run.reset.canaryPID)
}

// owner returns the program that a child of candor belongs to, or nil. It looks for the child's pid among the supervised processes,
// then for its owner tag or process group. Failing that, it guesses from the child's name, or from which program awaits a daemon.
func (m *Machine) owner(child model.Process) *program {
	var related *program
	for _, p := range m.programs {
		if p.supervises(child.PID) {
			return p
		}
		// A container's only program owns every process if its end ends the container (Main). Otherwise a daemon may run on after it.
		ownsAll := len(m.programs) == 1 && p.cfg.Main
		if p.hasRun() && (ownsAll || p.isRelatedTo(child)) {
			related = p
		}
	}
	if related != nil || child.OwnerTag != model.NoOwnerTag || m.cfg.Traits.AbandonLeftovers {
		return related
	}
	// The child is in no program's process group and has lost its owner tag, as happens when su starts it. Guess by its name.
	if p := m.soleMatch(func(p *program) bool { return model.IsKernelName(child.Name, p.cfg.Server.Names...) }); p != nil {
		return p
	}
	if m.cfg.Frontend != nil {
		// When candor stands in for supervisord, say, it sets no owner tags, so the guess below could pick another program's daemon.
		return nil
	}
	// The child may be the daemon of a program that was spawned before the child, and whose pid file has named no process yet.
	return m.soleMatch(func(p *program) bool {
		return p.cfg.PIDFile != "" && p.hasRun() && p.run.newestServer == 0 && child.PID > p.run.Group
	})
}

func (p *program) isRelatedTo(child model.Process) bool {
	return child.OwnerTag == p.id.OwnerTag() || child.Group == p.run.Group || p.inStop() && p.run.stop.HasSeen(child.PID)
}

// soleMatch returns the only program that matches, if that program has been spawned and has not ended. Otherwise it returns nil.
func (m *Machine) soleMatch(matches func(*program) bool) *program {
	i := slices.IndexFunc(m.programs, matches)
	if i < 0 || !m.programs[i].hasRun() || slices.ContainsFunc(m.programs[i+1:], matches) {
		return nil
	}
	return m.programs[i]
}
