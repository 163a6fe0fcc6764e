package lifecycle

import (
	"slices"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/cause"
	"github.com/candor-init/candor/internal/firstboot"
)

// A run that ends during a first boot has to say what it left in the data directory.

// awaitsLastLook holds back the ending of a run whose processes are gone, until it is known what they left in the directory.
func (m *Machine) awaitsLastLook(p *program) bool {
	w := p.run.setup
	if w == nil || w.Stage() > firstboot.UnderWay {
		return false
	}
	if !w.lastLookAsked {
		w.lastLookAsked = true
		w.needLook(m.now)
		m.advanceSetup(p)
	}
	return w.need != lookSatisfied
}

// concludeSetup records how a run that has ended left its set-up, and adds that to the facts.
// It returns a cause if the set-up was cut short from outside, and did not fail by itself.
func (m *Machine) concludeSetup(p *program, facts *exitcode.Facts) cause.Cause {
	w := p.run.setup
	if w == nil {
		return ""
	}
	killed := slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, facts.Status.Signal)
	state := SetupUnfinished
	switch {
	case w.Stage() > firstboot.UnderWay:
		state = SetupFinished
	case !w.written && (!w.signalled || w.Stage() == firstboot.NotBegun):
		state = SetupUntouched
	case !w.signalled && facts.Status == success:
		state = SetupFinished
	default:
		facts.UnfinishedSetup = w.dir
	}
	m.do(SetupChanged{p.id, state, w.written})
	if state == SetupUnfinished && (w.signalled || killed) {
		return cause.SetupInterrupted
	}
	return ""
}
