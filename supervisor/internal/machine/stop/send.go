package stop

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// recipient is what a stop knows of one process, above all which signal the process has been sent.
type recipient struct {
	step int // the last of the plan's steps whose signal the process was sent; 0 for none

	// These four fields describe the process at the moment of that signal.
	execID   uint64 // model.Process.ExecID; 0 if no snapshot showed the process
	launcher bool   // a shell or the like, which may have swallowed the signal
	ignored  bool
	caught   bool

	inSnapshot     bool // some snapshot has shown the process
	predatesSignal bool // the process started before Stop.signalledAt
	ofProgram      bool // the process surely descends from the command, unlike the orphan of somebody's kubectl exec
	// likelyServer marks, where no server is known, a process that had a handler for the signal when its script was signalled.
	likelyServer bool
	delayBegan   time.Time // when the wait before a leftover's signal began
	busyAt       time.Time // when a shell or wrapper was last seen to act on its signal
	killed       bool
}

// unknownExecID is the execID of a process that a snapshot has shown without its ExecID.
const unknownExecID = 1

// recipient returns the entry for a process, and creates one if there is none.
func (s *Stop) recipient(pid model.PID) *recipient {
	if s.recipients[pid] == nil {
		s.recipients[pid] = &recipient{}
	}
	return s.recipients[pid]
}

// HasSeen reports whether the stop has seen a process in its run's tree.
func (s *Stop) HasSeen(pid model.PID) bool { return s.recipients[pid] != nil }

func (s *Stop) updateRecipients(tree []model.Process) {
	// candor is not told of the processes that another parent reaps, so their entries would pile up in a long stop.
	if len(s.recipients) > 2*len(tree)+100 {
		kept := make(map[model.PID]*recipient, len(tree))
		for _, p := range tree {
			kept[p.PID] = s.recipient(p.PID)
		}
		s.recipients = kept
	}
	for _, p := range tree {
		r := s.recipient(p.PID)
		// Only the age in the first snapshot counts, since a `docker pause` adds to a process's age and not to candor's time.
		if s.signalledAt.IsZero() || !r.inSnapshot && p.Age > s.since(s.signalledAt) {
			r.predatesSignal = true
		}
		r.inSnapshot = true
		r.ofProgram = r.ofProgram || p.Root == s.processes.Command || p.Group == s.processes.Group || s.recipient(p.Root).ofProgram
		// Without /proc the age is 0. Such a process is assumed to have had its group's signal, as a second one would be the worse mistake.
		group := s.lastGroupSignal
		predatesGroupSignal := r.predatesSignal || p.Age == 0 || p.Age > s.since(group.at)
		if r.step < group.step && p.Group == s.processes.Group && predatesGroupSignal {
			s.markSignalled(p, group.signal)
			r.step = group.step
		}
	}
}

// sendOnce sends a process one signal for each step. It resends the signal only if the first cannot have
// taken effect: a shell may have swallowed it and has since called exec, or the process has stopped ignoring it.
func (s *Stop) sendOnce(p model.Process, sig syscall.Signal) (sent bool) {
	r := s.recipient(p.PID)
	if r.step > 0 && r.execID == 0 {
		r.execID, r.launcher = p.ExecID, p.Launcher
	}
	wasLost := r.launcher && p.ExecID != r.execID || r.ignored && !p.Ignored.Has(sig)
	resend := wasLost && p.ExecID != 0 && !s.plan.NeverResend
	if r.step == s.step && !resend {
		return false
	}
	s.send(p.PID, sig)
	s.markSignalled(p, sig)
	s.continueIfStopped(p)
	s.drain.signalled = s.draining()
	return true
}

func (s *Stop) markSignalled(p model.Process, sig syscall.Signal) {
	r := s.recipient(p.PID)
	r.step, r.execID, r.launcher = s.step, p.ExecID, p.Launcher
	r.ignored, r.caught = p.Ignored.Has(sig), p.Caught.Has(sig)
	if p.Name != "" {
		r.execID = cmp.Or(r.execID, unknownExecID)
	}
}

func (s *Stop) send(to model.PID, sig syscall.Signal) {
	s.recordSent(sig)
	s.stepSent = true
	s.host.Send(to, sig)
}

func (s *Stop) recordSent(sig syscall.Signal) {
	if s.signalledAt.IsZero() {
		s.signalledAt = s.host.Now()
		for _, server := range s.processes.Servers {
			s.recipient(server.PID).predatesSignal = true
		}
	}
	if !slices.Contains(s.sentSignals, sig) {
		s.sentSignals = append(s.sentSignals, sig)
	}
}

// continueIfStopped sends SIGCONT to a stopped process, which could not act on its signal otherwise.
func (s *Stop) continueIfStopped(p model.Process) {
	if p.Stopped && !slices.Contains(s.turn.frozenSu, p.PID) {
		s.host.Send(p.PID, syscall.SIGCONT)
	}
}

// groupSignal is a signal that went to the command's whole process group.
type groupSignal struct {
	step   int
	signal syscall.Signal
	at     time.Time
}

func (s *Stop) signalGroup() {
	s.lastGroupSignal = groupSignal{s.step, s.safeSignal(), s.host.Now()}
	s.send(-s.processes.Group, s.lastGroupSignal.signal)
}

// safeSignal returns the current step's signal, but SIGTERM in place of a SIGINT that a wrapper may have sent already.
// A second SIGINT is how a user says "abort", and Redis abandons its last save on one.
func (s *Stop) safeSignal() syscall.Signal {
	if s.turn.mayHaveForwarded && s.step == 1 && s.stepSignal() == syscall.SIGINT && !s.plan.Repeatable {
		return syscall.SIGTERM
	}
	return s.stepSignal()
}
