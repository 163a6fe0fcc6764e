package stop

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/server"
)

// su and runuser KILL their child 2 s after a TERM. candor never sends them one, but a script that goes
// first may pass its own on. So they are kept frozen from then until the server has ended.

// restrainedPatience replaces wrapperPatience where the script's TERM has probably gone to a frozen process.
const restrainedPatience = time.Second

// restrain freezes those of them that stand between a wrapper and the server.
func (s *Stop) restrain(wrapper process.Info, tree []process.Info) {
	parent, below := process.Info{}, false
	for _, p := range server.Wrappers(tree, s.processes.Server, s.processes.Command) {
		// Job control would notice the freeze: sudo stops itself too, and a shell with `set -m` stops waiting.
		unnoticed := p.Group == s.processes.Group && (parent.Launcher || parent.PID == wrapper.PID)
		if below && unnoticed && (p.Name == "su" || p.Name == "runuser") && !slices.Contains(s.restrained, p.PID) {
			s.restrained = append(s.restrained, p.PID)
			s.world.Send(p.PID, syscall.SIGSTOP)
		}
		parent, below = p, below || p.PID == wrapper.PID
	}
}

// release lets them go on, so that they collect the server's status and end.
func (s *Stop) release() {
	for _, pid := range s.restrained {
		s.world.Send(pid, syscall.SIGCONT)
	}
	s.restrained = nil
}

// patienceWith returns how long the holder of the turn may seem to do nothing. A shell's work shows
// at once as a command, so there is no need to wait long if a second signal is known to be harmless.
func (s *Stop) patienceWith(holder process.Info) time.Duration {
	if len(s.restrained) > 0 && holder.Launcher && s.plan.Repeatable {
		return restrainedPatience
	}
	return wrapperPatience
}
