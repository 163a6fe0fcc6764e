package stop

import (
	"slices"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/process"
)

// blame is what decides whose status may stand for a stop, where no server is known.
type blame struct {
	// mainCaught means that the main process had a handler for its signal.
	mainCaught bool
	// mainCutShort means that it died of the signal, or said so with its code, instead of seeing the stop through.
	mainCutShort bool
	// likelyServers are the processes below a script that had a handler for the signal when the script got it.
	likelyServers []process.PID
	// inFlight means that the script has ended before any of them, so they may be acting on a signal from it.
	inFlight bool
}

// noteKin marks the processes that are surely the program's, unlike the orphan of somebody's kubectl exec.
func (s *Stop) noteKin(tree []process.Info) {
	for _, p := range tree {
		r := s.recipient(p.PID) // This is also how it is still known as this run's once candor has adopted it.
		r.kin = r.kin || p.Root == s.processes.Command || p.Group == s.processes.Group || s.recipient(p.Root).kin
	}
}

func (s *Stop) noteMainSignalled(main process.Info, tree []process.Info, sig syscall.Signal) {
	s.blame = blame{mainCaught: main.Caught.Has(sig)}
	for _, p := range tree {
		if main.Launcher && p.Root == main.PID && p.PID != main.PID && p.Caught.Has(sig) && !p.Launcher && s.blame.mainCaught {
			s.blame.likelyServers = append(s.blame.likelyServers, p.PID)
		}
	}
}

// WrapperEnded says that the command has ended ahead of its server. The server may
// have been found only after the command had a signal, and so may have had that from it.
func (s *Stop) WrapperEnded(status exitcode.Status) {
	s.mayHavePassedOn = s.mayHavePassedOn || s.main().steps == 0 && s.handledItsSignal(status)
}

// handledItsSignal reports whether a command that ended with status has run a handler for the stop signal.
func (s *Stop) handledItsSignal(status exitcode.Status) bool {
	return s.blame.mainCaught && !slices.Contains(s.sent, status.Signal)
}

// noteCommandEnded reports whether the status of a command that stood for the server may yield to a leftover's.
func (s *Stop) noteCommandEnded(status exitcode.Status) (provisional bool) {
	b, handled := &s.blame, s.handledItsSignal(status)
	b.mainCutShort = slices.ContainsFunc(s.sent, func(sig syscall.Signal) bool { return status.Signal == sig || handled && status.Code == 128+int(sig) })
	b.inFlight, s.mayHavePassedOn = handled && len(b.likelyServers) > 0, s.mayHavePassedOn || handled
	return status.Unknown || slices.Contains(s.sent, status.Signal) || b.inFlight && (b.mainCutShort || status == exitcode.Status{})
}

// confirmInFlight drops the suspicion if the script has waited for one of the likely servers.
func (s *Stop) confirmInFlight(tree []process.Info) {
	s.blame.inFlight = s.blame.inFlight && !slices.ContainsFunc(s.blame.likelyServers, func(pid process.PID) bool {
		_, lives := find(tree, pid)
		return !lives
	})
}

// MayBlame reports whether the failure of a leftover, in that process group, may be the database's.
func (s *Stop) MayBlame(pid, group process.PID, status exitcode.Status) bool {
	r := s.recipient(pid)
	killed := r.killed || s.kill.harmless
	switch {
	case pid == s.processes.Command, pid == s.processes.Server:
		// It may have failed by itself just before the KILL came.
		return !killed || status.Signal == 0 && !status.Unknown && status.Code != 128+int(syscall.SIGKILL)
	case killed, s.plan.Origin == Itself, s.processes.ServerHasSpoken:
		return false
	case !s.blame.mainCutShort:
		return slices.Contains(s.blame.likelyServers, pid) && r.steps == 0 // Only the script can have asked it to stop.
	}
	// A daemon that was adopted long ago looks like any stranger, but a stranger does not wait for candor's signal.
	return r.kin || group == s.processes.Group || r.steps > 0 && !s.blame.mainCaught
}
