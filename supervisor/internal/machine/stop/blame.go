package stop

import "github.com/candor-init/candor/internal/model"

// Blame says whether a leftover may be the database, where no server is known.
type Blame uint8

const (
	Blameless Blame = iota
	// IfCutShort means that its failure counts if the command died of the stop signal, instead of seeing the stop through.
	IfCutShort
	// Blamed is a process that only its script can have asked to stop, as in `db & trap "kill $!" TERM; wait`.
	Blamed
)

// BlameOf is for a child of candor, in that process group, which has just ended.
func (s *Stop) BlameOf(pid, group model.PID) Blame {
	switch r := s.recipient(pid); {
	case s.plan.Origin == Itself, len(s.sent) == 0:
		return Blameless
	case r.likelyServer && r.step == 0:
		return Blamed
	case r.kin, group == s.processes.Group:
		return IfCutShort
	case r.step > 0 && !s.drain.commandCaught:
		return IfCutShort // A daemon that was adopted long ago looks like any stranger, but a stranger does not wait for candor's signal.
	}
	return Blameless
}

// WasKilled reports whether candor has sent KILL to a process.
func (s *Stop) WasKilled(pid model.PID) bool {
	return s.recipient(pid).killed || !s.kill.since.IsZero()
}
