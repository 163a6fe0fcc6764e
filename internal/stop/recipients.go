package stop

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/process"
)

// recipient is the account of what one process has been sent.
type recipient struct {
	steps     int       // how many of the plan's steps it has had
	owedSince time.Time // for the main process: since when the present step has waited for a look
	adoptedAt time.Time // for a leftover: since when it could be signalled

	// What the process was when it had its last step.
	image    uint64 // 0 if it was signalled unseen
	launcher bool   // so it may have absorbed the signal
	ignored  bool

	blocksSince time.Time // for a command that may hold up a shell: when that shell had its signal
	waitedIn    string    // for that shell: the command line of the sleep that it was in

	kin          bool // it is surely the program's own
	hadTurn      bool // it is a wrapper that was given TERM ahead of the server
	termAfterInt bool // it is a shell that sat on an INT, and has had TERM as well
	killed       bool
}

// unknownImage stands for the image of a process that has been looked at, but not identified.
const unknownImage = 1

func (r *recipient) signalledUnseen() bool { return r.steps > 0 && r.image == 0 }

func (r *recipient) adopted() bool { return !r.adoptedAt.IsZero() }

func (s *Stop) recipient(pid process.PID) *recipient {
	if s.recipients[pid] == nil {
		s.recipients[pid] = &recipient{}
	}
	return s.recipients[pid]
}

// Knows reports whether the stop has seen that process in its run's tree.
func (s *Stop) Knows(pid process.PID) bool { return s.recipients[pid] != nil }

// offer sends sig once for each step. It sends it again only where it cannot have arrived: a launcher
// may have absorbed it and is another program now, or the process ignored it and no longer does.
func (s *Stop) offer(p process.Info, sig syscall.Signal) (sent bool) {
	r := s.recipient(p.PID)
	if r.signalledUnseen() {
		r.image, r.launcher = cmp.Or(p.Image, unknownImage), p.Launcher
	}
	again := (r.launcher && p.Image != r.image || r.ignored && !p.Ignored.Has(sig)) && p.Image != 0 && !s.plan.NeverRepeat
	if r.steps == s.step && !again {
		return false
	}
	s.send(p.PID, sig)
	s.noteSignalled(p, sig)
	return true
}

func (s *Stop) noteSignalled(p process.Info, sig syscall.Signal) {
	r := s.recipient(p.PID)
	r.steps, r.image, r.launcher, r.ignored = s.step, p.Image, p.Launcher, p.Ignored.Has(sig)
}

func (s *Stop) send(to process.PID, sig syscall.Signal) {
	s.noteSent(sig)
	s.world.Send(to, sig)
}

func (s *Stop) noteSent(sig syscall.Signal) {
	if !slices.Contains(s.sent, sig) {
		s.sent = append(s.sent, sig)
	}
}

// groupSignal is the last step that went to the whole process group.
type groupSignal struct {
	step int
	at   time.Time
	// membersUnknown is set until a survey has shown whom it reached.
	membersUnknown bool
}

func (s *Stop) signalGroup() {
	s.group = groupSignal{step: s.step, at: s.world.Now(), membersUnknown: true}
	s.send(-s.processes.Group, s.signal())
}

// noteGroupMembers records who got the group's signal, so that none gets it again as a leftover.
// A process that has appeared since an earlier look may have missed the signal, and is too young for a second to harm it.
// One that was born after the signal has missed it.
func (s *Stop) noteGroupMembers(tree []process.Info) {
	if !s.group.membersUnknown || tree == nil {
		return
	}
	s.group.membersUnknown = false
	sig := s.plan.Steps[s.group.step-1].Signal
	for _, p := range tree {
		if s.looked && !s.Knows(p.PID) {
			continue
		}
		if p.Age > 0 && p.Age < s.world.Now().Sub(s.group.at) {
			s.mayHavePassedOn = true // An age is not exact, so its signal has to be one that is safe to repeat.
			continue
		}
		if p.Group == s.processes.Group && s.recipient(p.PID).steps < s.group.step && !p.Ignored.Has(sig) {
			s.noteSignalled(p, sig)
			s.recipient(p.PID).steps = s.group.step
		}
	}
}

// prune forgets the processes that ended under another parent, so that a long stop does not grow.
func (s *Stop) prune(tree []process.Info) {
	if len(s.recipients) < 2*len(tree)+100 {
		return
	}
	kept := make(map[process.PID]*recipient, len(tree))
	for _, p := range tree {
		kept[p.PID] = s.recipient(p.PID)
	}
	s.recipients = kept
}
