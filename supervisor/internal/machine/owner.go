package machine

import (
	"slices"

	"github.com/candor-init/candor/internal/model"
)

// OwnerTag returns the run's owner tag: a number that its command's descendants inherit, so that an orphan can be traced to its program.
func (id RunID) OwnerTag() model.OwnerTag { return model.OwnerTag(id.Program + 1) }

// Supervises reports whether pid is a program's command, a server, or the child of a server that is watched for crashes.
func (m *Machine) Supervises(pid model.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.supervises(pid) })
}

func (p *program) supervises(pid model.PID) bool {
	return p.hasRun() && (pid == p.run.CommandPID || p.run.IsServer(pid) || pid == p.run.reset.canaryPID)
}

// owner returns the program that a child of candor belongs to, or nil. It tries the pid, then owner tag and group, then guesses.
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
	// The child has left its process group and has no owner tag, as happens behind su. A guess counts only if it fits one program alone.
	if p := m.soleMatch(func(p *program) bool { return slices.Contains(p.cfg.Server.Names, child.Name) }); p != nil {
		return p
	}
	if m.cfg.Frontend != nil {
		return nil // A front end (a stand-in for supervisord, say) sets no owner tags, so the next guess would claim others' daemons.
	}
	// The child may be the daemon of a program that started before it, and whose pid file has named no process yet.
	return m.soleMatch(func(p *program) bool {
		return p.cfg.PIDFile != "" && p.hasRun() && p.run.newestServer == 0 && child.PID > p.run.Group
	})
}

func (p *program) isRelatedTo(child model.Process) bool {
	return child.OwnerTag == p.id.OwnerTag() || child.Group == p.run.Group || p.inStop() && p.run.stop.HasSeen(child.PID)
}

// soleMatch returns the program that matches, if it has a run and no other program matches.
func (m *Machine) soleMatch(matches func(*program) bool) *program {
	i := slices.IndexFunc(m.programs, matches)
	if i < 0 || !m.programs[i].hasRun() || slices.ContainsFunc(m.programs[i+1:], matches) {
		return nil
	}
	return m.programs[i]
}
