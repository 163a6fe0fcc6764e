package stop

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// recipient is the account of what one process has been sent.
type recipient struct {
	step int // the last of the plan's steps that it has had
	// What the process was when it had that step.
	image    uint64 // 0 if it was signalled unseen
	launcher bool   // so it may have absorbed the signal
	ignored  bool
	caught   bool

	// waitsSince is when a leftover's grace began.
	waitsSince time.Time
	busyAt     time.Time // when a shell or wrapper was last seen to act on its signal
	seen       bool
	old        bool // it was there before Stop.signalledAt
	kin        bool // it is surely the program's own, unlike the orphan of somebody's kubectl exec
	// likelyServer marks, where no server is known, a process that had a handler for the signal when its script got it.
	likelyServer bool
	killed       bool
}

// unknownImage stands for the image of a process that has been seen, but not identified.
const unknownImage = 1

func (s *Stop) recipient(pid model.PID) *recipient {
	if s.recipients[pid] == nil {
		s.recipients[pid] = &recipient{}
	}
	return s.recipients[pid]
}

// Knows reports whether the stop has seen that process in its run's tree.
func (s *Stop) Knows(pid model.PID) bool { return s.recipients[pid] != nil }

// note brings the account up to date with a survey.
func (s *Stop) note(tree []model.Process) {
	if len(s.recipients) > 2*len(tree)+100 { // Those that ended under another parent would pile up in a long stop.
		kept := make(map[model.PID]*recipient, len(tree))
		for _, p := range tree {
			kept[p.PID] = s.recipient(p.PID)
		}
		s.recipients = kept
	}
	for _, p := range tree {
		r := s.recipient(p.PID)
		// Its age counts only at first sight, since a pause of the container adds to that and not to candor's time.
		r.old, r.seen = r.old || s.signalledAt.IsZero() || !r.seen && p.Age > s.since(s.signalledAt), true
		r.kin = r.kin || p.Root == s.processes.Command || p.Group == s.processes.Group || s.recipient(p.Root).kin
		// One that has no age is from a blind survey. Of two doubts, the second signal is the worse.
		if r.step < s.group.step && p.Group == s.processes.Group && (r.old || p.Age == 0 || p.Age > s.since(s.group.at)) {
			s.noteSignalled(p, s.group.signal)
			r.step = s.group.step
		}
	}
}

// offer sends sig once for each step. It sends it again only where it cannot have arrived: a launcher
// may have absorbed it and is another program now, or the process ignored it and no longer does.
func (s *Stop) offer(p model.Process, sig syscall.Signal) (sent bool) {
	r := s.recipient(p.PID)
	if r.step > 0 && r.image == 0 {
		r.image, r.launcher = p.ExecID, p.Launcher
	}
	again := (r.launcher && p.ExecID != r.image || r.ignored && !p.Ignored.Has(sig)) && p.ExecID != 0 && !s.plan.NeverRepeat
	if r.step == s.step && !again {
		return false
	}
	s.send(p.PID, sig)
	s.noteSignalled(p, sig)
	s.wake(p)
	s.drain.signalled = s.draining()
	return true
}

func (s *Stop) noteSignalled(p model.Process, sig syscall.Signal) {
	r := s.recipient(p.PID)
	r.step, r.image, r.launcher, r.ignored, r.caught = s.step, p.ExecID, p.Launcher, p.Ignored.Has(sig), p.Caught.Has(sig)
	if p.Name != "" {
		r.image = cmp.Or(r.image, unknownImage)
	}
}

func (s *Stop) send(to model.PID, sig syscall.Signal) {
	s.noteSent(sig)
	s.stepSent = true
	s.world.Send(to, sig)
}

func (s *Stop) noteSent(sig syscall.Signal) {
	if s.signalledAt.IsZero() {
		s.signalledAt = s.world.Now()
		for _, server := range s.processes.Servers {
			s.recipient(server.PID).old = true
		}
	}
	if !slices.Contains(s.sent, sig) {
		s.sent = append(s.sent, sig)
	}
}

// wake continues a stopped process, which could not act on its signal otherwise.
func (s *Stop) wake(p model.Process) {
	if p.Stopped && !slices.Contains(s.turn.frozen, p.PID) {
		s.world.Send(p.PID, syscall.SIGCONT)
	}
}

// groupSignal is the last step that went to the whole process group.
type groupSignal struct {
	step   int
	signal syscall.Signal
	at     time.Time
}

func (s *Stop) signalGroup() {
	s.group = groupSignal{s.step, s.safeSignal(), s.world.Now()}
	s.send(-s.processes.Group, s.group.signal)
}
