package stop

import (
	"slices"

	"github.com/candor-init/candor/internal/process"
)

// LookBlind does what can be done when /proc is missing or hangs. The process group then has
// to stand for the tree. children are those of candor's own that the kernel could name, and
// alone says that no other program's processes are among candor's descendants.
func (s *Stop) LookBlind(children []process.Info, alone bool) {
	if s.stage <= PreStop || s.Over() {
		return
	}
	s.drain.emptySurveys, s.drain.seemsUnreachable = 0, false
	if !s.draining() {
		if s.stage == Signalling {
			s.signalUnseen()
		}
		return
	}
	waited := s.world.Now().Sub(s.drain.since)
	switch {
	case s.processes.Group == 0:
		s.stage = Finished // These processes belong to no program, so there is no group to go by.
	case s.stage == Killing:
		s.killProcess(-s.processes.Group, "its process group")
	case !alone && waited >= s.plan.LeftoverTimeout:
		s.stage = Finished // There is no telling when its part of the tree is gone.
	case s.group.step < s.step && waited >= leftoverGrace && !s.reachedALeftover():
		s.signalGroup()
	}
	s.stopEscaped(children)
}

// reachedALeftover reports whether a leftover has had the present step, and so must not get it again with its group.
func (s *Stop) reachedALeftover() bool {
	for _, r := range s.recipients {
		if r.adopted() && r.steps == s.step {
			return true
		}
	}
	return false
}

// stopEscaped stops the children that the process group's signal has not reached.
func (s *Stop) stopEscaped(children []process.Info) {
	children = slices.DeleteFunc(children, func(p process.Info) bool { return p.Group == s.processes.Group && s.group.step == s.step })
	switch {
	case s.stage == Killing:
		s.killTree(children)
	case s.stage == Signalling && s.step > 0:
		s.stopLeftovers(children)
	}
}
