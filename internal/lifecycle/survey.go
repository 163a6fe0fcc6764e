package lifecycle

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/process"
)

// The kernel tells of an exec or an adoption only when asked, so a stop polls. An idle candor never does.
const (
	fastPoll = 25 * time.Millisecond
	slowPoll = 200 * time.Millisecond
	// surveyTimeout is when a look at /proc counts as hung, as it may be behind a hung disk.
	surveyTimeout = 5 * time.Second
)

// survey is the one look at the process tree that may be under way.
type survey struct {
	number  uint64
	pending bool
	at      time.Time     // when it was asked for, or last answered
	reaped  []process.PID // since it was asked for: their numbers are no longer safe to signal
}

func (s *survey) forget(pid process.PID) {
	if s.pending && len(s.reaped) < 1<<16 {
		s.reaped = append(s.reaped, pid)
	}
}

// poll asks for a survey if the last one is at least that old.
func (m *Machine) poll(age time.Duration) {
	if m.survey.pending || m.survey.number > 0 && !m.due(m.survey.at.Add(age)) {
		return
	}
	m.survey = survey{number: m.survey.number + 1, pending: true, at: m.now}
	var request Survey
	for _, p := range m.programs {
		if p.watchedForStall() {
			request.Usage = true
		} else if p.phase == active && p.stop == nil && p.oom.at.IsZero() && p.command != 0 {
			request.Skip = append(request.Skip, p.command)
		}
	}
	m.do(request)
}

// pollSince polls quickly for a second after something has happened, and then spares the database's CPU quota.
func (m *Machine) pollSince(t time.Time) {
	if m.now.Sub(t) < time.Second {
		m.poll(fastPoll)
	} else {
		m.poll(slowPoll)
	}
}

// watchSurvey goes on blind for as long as a survey hangs.
func (m *Machine) watchSurvey() {
	if m.survey.pending && m.due(m.survey.at.Add(surveyTimeout)) {
		m.survey.at = m.now
		m.due(m.now.Add(surveyTimeout))
		m.goOnBlind()
	}
}

func (m *Machine) goOnBlind() {
	for _, p := range m.all() {
		if p.phase == active {
			m.settleOOM(p, nil)
			p.progress.at = m.now
		}
		if p.live() && p.stop != nil && p.stop.hookBy.IsZero() {
			m.stopBlind(p)
		}
	}
}

func (e Surveyed) applyTo(m *Machine) {
	reaped := m.survey.reaped
	m.survey.pending, m.survey.at, m.survey.reaped = false, m.now, nil
	slices.Sort(reaped)
	owners, trees := map[process.PID]*program{}, map[*program][]process.Info{}
	for _, member := range e.Processes {
		if member.PID == member.Root {
			owners[member.PID] = m.owner(member.PID, member.Group)
		}
	}
	for _, member := range e.Processes {
		if _, gone := slices.BinarySearch(reaped, member.PID); !gone {
			trees[owners[member.Root]] = append(trees[owners[member.Root]], member)
		}
	}
	if e.Blind {
		m.goOnBlind()
	}
	for _, p := range m.all() {
		if e.Blind {
			m.stopEscaped(p, trees[p])
		} else if p.live() {
			m.inspect(p, trees[p])
		}
	}
}

// owner returns the running program that a child of candor belongs to. With
// several programs, a daemon that has left its group belongs to none.
func (m *Machine) owner(pid, group process.PID) *program {
	var kin *program
	for _, p := range m.all() {
		if p.supervises(pid) {
			return p
		}
		if p.live() && (len(m.all()) == 1 || group == p.group || p.stop != nil && p.stop.recipients[pid] != nil) {
			kin = p
		}
	}
	return kin
}

func (m *Machine) inspect(p *program, tree []process.Info) {
	s := p.stop
	if p.phase == active {
		m.settleOOM(p, tree)
		m.measureProgress(p, tree)
		if p.subject() == 0 && len(tree) == 0 && len(m.programs) > 1 && p.statusAt.IsZero() {
			m.subjectEnded(p, p.status) // with other programs running, candor is never childless
		}
	}
	if s == nil || m.survey.number < s.freshFrom || !s.hookBy.IsZero() {
		return
	}
	p.noteGroup(tree)
	for _, member := range tree {
		s.recipient(member.PID) // so that it is still known as p's when it is adopted
	}
	switch {
	case p.phase == draining && len(tree) == 0:
		// One survey can miss a process that forks and exits while /proc is being read.
		if s.empties++; s.empties >= 2 {
			m.conclude(p)
		}
		return
	case !s.killAt.IsZero():
		m.killTree(p, tree)
	case s.step == 0:
	case p.phase == draining:
		m.stopLeftovers(p, tree)
	default:
		if i := slices.IndexFunc(tree, func(member process.Info) bool { return member.PID == p.subject() }); i >= 0 {
			m.signalSubject(p, tree[i], tree)
		} else {
			m.signalUnseen(p)
		}
	}
	s.empties = 0
	s.prune(tree)
}
