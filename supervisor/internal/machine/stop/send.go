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
	step int // the last step whose signal the process was sent, from 1, or 0 for none; --stop-signal TERM,30s,INT has two steps

	// These four fields describe the process at the moment when it was last signalled.
	execID        uint64 // changes with each exec; 0 if no snapshot of the process tree showed the process
	shellLike     bool   // a shell or an exec tool such as gosu, which may have swallowed the signal
	ignoredSignal bool
	hadHandler    bool

	inSnapshot     bool // some snapshot has shown the process
	predatesSignal bool // the process started before the stop's first signal, so no shell's trap started it in response
	ofProgram      bool // the process surely descends from the one that candor started, unlike the orphan of somebody's kubectl exec
	// likelyServer is a guess that the process is the database, made if candor knows of no server process: it descends
	// from the shell script that candor signalled, is no shell itself, and has a handler for that signal.
	likelyServer bool
	delayBegan   time.Time // for a process that outlived the database or its script, the start of a short wait before it is signalled
	busyAt       time.Time // when the process, a shell or another ancestor of the server, last had a child at work on the stop
	killed       bool
}

// unknownExecID is the execID of a process that a snapshot showed with no ExecID. It differs from 0, which means "never shown".
const unknownExecID = 1

// recipient returns the entry for a process, and creates one if there is none.
func (s *Stop) recipient(pid model.PID) *recipient {
	if s.recipients[pid] == nil {
		s.recipients[pid] = &recipient{}
	}
	return s.recipients[pid]
}

// HasSeen reports whether the stop has come across pid among the processes of the program that it is stopping.
func (s *Stop) HasSeen(pid model.PID) bool { return s.recipients[pid] != nil }

// updateRecipients sets predatesSignal and ofProgram for each process in tree. It also marks as signalled
// each process that was in the program's process group when candor signalled that whole group.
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
		// Age is compared only at first sight: a later `docker pause` would add to the age but not to candor's clock, making p seem too old.
		if s.signalledAt.IsZero() || !r.inSnapshot && p.Age > s.since(s.signalledAt) {
			r.predatesSignal = true
		}
		r.inSnapshot = true
		r.ofProgram = r.ofProgram || p.Root == s.processes.CommandPID || p.Group == s.processes.Group || s.recipient(p.Root).ofProgram
		// Without /proc the age is 0. Assume then that p got the group's signal, as a second signal could abort a database's last save.
		group := s.lastGroupSignal
		predatesGroupSignal := r.predatesSignal || p.Age == 0 || p.Age > s.since(group.at)
		if r.step < group.step && p.Group == s.processes.Group && predatesGroupSignal {
			s.recordSignalled(p, group.signal)
			r.step = group.step
		}
	}
}

// sendOnce sends a process one signal for each step. It resends the signal only if the first cannot have
// taken effect: a shell may have swallowed it and has since called exec, or the process has stopped ignoring it.
func (s *Stop) sendOnce(p model.Process, sig syscall.Signal) (sent bool) {
	r := s.recipient(p.PID)
	if r.step > 0 && r.execID == 0 {
		r.execID, r.shellLike = p.ExecID, p.ShellOrExecTool
	}
	wasLost := r.shellLike && p.ExecID != r.execID || r.ignoredSignal && !p.Ignored.Has(sig)
	resend := wasLost && p.ExecID != 0 && !s.plan.NeverResend
	if r.step == s.step && !resend {
		return false
	}
	s.send(p.PID, sig)
	s.recordSignalled(p, sig)
	s.continueIfStopped(p)
	s.leftovers.signalled = s.stoppingLeftovers()
	return true
}

func (s *Stop) recordSignalled(p model.Process, sig syscall.Signal) {
	r := s.recipient(p.PID)
	r.step, r.execID, r.shellLike = s.step, p.ExecID, p.ShellOrExecTool
	r.ignoredSignal, r.hadHandler = p.Ignored.Has(sig), p.Caught.Has(sig)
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

// groupSignal is a signal that went to the whole process group of the process that candor started.
type groupSignal struct {
	step   int
	signal syscall.Signal
	at     time.Time
}

func (s *Stop) signalGroup() {
	s.lastGroupSignal = groupSignal{s.step, s.safeSignal(), s.host.Now()}
	s.send(-s.processes.Group, s.lastGroupSignal.signal)
}

// safeSignal returns the current step's signal, but SIGTERM in place of a SIGINT that the server's script may have passed on already.
// A second SIGINT is how a user says "abort", and Redis abandons its last save on one.
func (s *Stop) safeSignal() syscall.Signal {
	if s.turn.mayHaveForwarded && s.step == 1 && s.stepSignal() == syscall.SIGINT && !s.plan.Repeatable {
		return syscall.SIGTERM
	}
	return s.stepSignal()
}
