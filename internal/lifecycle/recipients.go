package lifecycle

import (
	"cmp"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/signals"
)

// recipient is what one process has been sent.
type recipient struct {
	steps    int // how many of the stop's steps
	image    uint64
	launcher bool // what it got may have been absorbed
	deaf     bool // it ignored what it got
	adopted  bool
	killed   bool
	nudged   bool // a shell that sat on an INT has had TERM
	seenAt   time.Time
}

func (s *stop) recipient(pid process.PID) *recipient {
	if s.recipients[pid] == nil {
		s.recipients[pid] = &recipient{}
	}
	return s.recipients[pid]
}

// pursueSubject gets the present step to the main process. It looks first,
// because whether that was a shell decides if the signal must be sent again.
func (m *Machine) pursueSubject(p *program) {
	s := p.stop
	r := s.recipient(p.subject())
	if r.steps < s.step {
		if r.seenAt.Before(s.stepAt) {
			r.seenAt = m.now
		}
		if m.poll(0); m.due(r.seenAt.Add(lookFirst)) {
			m.signalUnseen(p)
		}
	}
	if (r.launcher || r.steps > 0 && r.image == 0) && !m.cfg.Compat.AbandonLeftovers {
		m.pollSince(s.stepAt)
	}
	if r.launcher && !s.warned && m.due(s.stepAt.Add(patience)) {
		s.warned = true
		m.log(model.Warn, p, "the shell that runs %s has not ended %s after the stop signal. If it does not pass signals on, "+
			"use exec in the script, --signal-group or --pid-file", p.cfg.Name, human.Duration(patience))
	}
}

// signalUnseen sends the present step, if it is still owed, without a look at the process.
func (m *Machine) signalUnseen(p *program) {
	if s := p.stop; p.subject() != 0 && s.recipient(p.subject()).steps < s.step {
		m.signalSubject(p, process.Info{PID: p.subject(), Group: p.subjectGroup(), Stopped: p.frozen}, nil)
	}
}

// signalSubject offers the present step to the main process, given what is known of it and its tree.
func (m *Machine) signalSubject(p *program, subject process.Info, tree []process.Info) {
	s := p.stop
	owed := s.recipient(subject.PID).steps < s.step
	if p.cfg.SignalGroup && p.command != 0 && s.groupStep < s.step {
		s.groupStep = s.step
		m.sendStop(p, -p.group, s.signal())
		if s.groupUnseen = true; subject.Group == p.group {
			s.note(subject, s.signal())
		}
		p.noteGroup(tree)
	}
	m.offer(p, subject, s.signal())
	if !owed {
		return
	}
	if subject.Ignored.Has(s.signal()) && !subject.Launcher && s.step == len(s.steps) {
		m.log(model.Warn, p, "%s ignores SIG%s; if it does not stop, name its signal with --stop-signal", p.cfg.Name, signals.Name(s.signal()))
	}
	if tree == nil {
		tree = []process.Info{subject}
	}
	for _, member := range tree {
		if member.Stopped {
			m.do(Send{member.PID, syscall.SIGCONT})
		}
	}
}

// noteGroup records who got the group's signal, from the first look at the tree that there is.
func (p *program) noteGroup(tree []process.Info) {
	s := p.stop
	if !s.groupUnseen || tree == nil {
		return
	}
	s.groupUnseen = false
	for _, member := range tree {
		if sig := s.steps[s.groupStep-1].Signal; member.Group == p.group && member.PID != p.subject() && !member.Ignored.Has(sig) {
			s.note(member, sig)
			s.recipient(member.PID).steps = s.groupStep
		}
	}
}

// offer sends sig once per step, and again only where a launcher may have absorbed it before an exec.
func (m *Machine) offer(p *program, member process.Info, sig syscall.Signal) (sent bool) {
	r := p.stop.recipient(member.PID)
	if r.steps > 0 && r.image == 0 { // it was signalled unseen
		r.image, r.launcher = cmp.Or(member.Image, unknownImage), member.Launcher
	}
	again := r.launcher && member.Image != 0 && !m.cfg.Compat.AbandonLeftovers &&
		(member.Image != r.image || r.deaf && !member.Ignored.Has(sig))
	if r.steps == p.stop.step && !again {
		return false
	}
	m.sendStop(p, member.PID, sig)
	p.stop.note(member, sig)
	// A new server may still be ignoring the signal as its script did.
	r.launcher = r.launcher || again && r.deaf
	return true
}

const unknownImage = 1

func (s *stop) note(member process.Info, sig syscall.Signal) {
	r := s.recipient(member.PID)
	r.steps, r.image, r.launcher, r.deaf = s.step, member.Image, member.Launcher, member.Ignored.Has(sig)
}

func (m *Machine) sendStop(p *program, to process.PID, sig syscall.Signal) {
	p.stop.sent = addSignal(p.stop.sent, sig)
	m.do(Send{to, sig})
}

// prune forgets the processes that ended under another parent, so that a long stop does not grow.
func (s *stop) prune(tree []process.Info) {
	if len(s.recipients) < 2*len(tree)+100 {
		return
	}
	kept := make(map[process.PID]*recipient, len(tree))
	for _, member := range tree {
		kept[member.PID] = s.recipient(member.PID)
	}
	s.recipients = kept
}

// reachedLeftover reports whether a leftover has had the present step, and so must not get it again with its group.
func (s *stop) reachedLeftover() bool {
	for _, r := range s.recipients {
		if r.adopted && r.steps == s.step {
			return true
		}
	}
	return false
}
