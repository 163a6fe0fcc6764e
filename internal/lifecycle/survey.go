package lifecycle

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/process"
)

const (
	// daemonPoll is how often the tree is looked at while a daemon is still to write its pid file.
	daemonPoll = 200 * time.Millisecond
	// surveyTimeout is when a look at /proc counts as hung, as it may be behind a hung disk.
	surveyTimeout = 5 * time.Second
)

// survey is the look at the process tree. At most one is under way, and an idle candor asks for none.
type survey struct {
	pending bool
	at      time.Time     // when it was asked for, or last answered; long ago before the first
	reaped  []process.PID // since it was asked for; their numbers are no longer safe to signal
}

func (s *survey) forget(pid process.PID) {
	const mostRemembered = 1 << 16
	if s.pending && len(s.reaped) < mostRemembered {
		s.reaped = append(s.reaped, pid)
	}
}

func (s *survey) hungAt() time.Time {
	if !s.pending {
		return time.Time{}
	}
	return s.at.Add(surveyTimeout)
}

// nextSurveyAt returns when somebody needs the next survey, or the zero time if nobody does.
func (m *Machine) nextSurveyAt() (at time.Time) {
	if m.survey.pending || m.phase == finished {
		return time.Time{}
	}
	need := func(interval time.Duration, needed bool) {
		if due := m.survey.at.Add(interval); needed && (at.IsZero() || due.Before(at)) {
			at = due
		}
	}
	for s := range m.stops {
		need(s.SurveyInterval())
	}
	for _, p := range m.programs {
		need(daemonPoll, p.awaitsDaemon())
		need(min(p.cfg.StallTimeout/4, 5*time.Second), p.watchedForStall())
		need(0, p.mainLives() && (m.reached(p.run.oom.settleAt) || p.run.awaitingLook != nil))
		if p.undisturbed() && m.searching(p) {
			searchAt := m.nextSearchAt(p)
			need(searchAt.Sub(m.survey.at), true)
		}
	}
	return at
}

func (m *Machine) askForSurvey() {
	if !m.reached(m.nextSurveyAt()) {
		return
	}
	m.survey = survey{pending: true, at: m.now}
	for s := range m.stops {
		s.SurveyAsked()
	}
	var query Survey
	for _, p := range m.programs {
		if p.hasProcesses() {
			m.addToQuery(p, &query)
		}
	}
	m.do(query)
}

// addToQuery asks for what one run needs to know, and spares the survey a run that needs nothing.
func (m *Machine) addToQuery(p *program, query *Survey) {
	r, searching := p.run, m.searching(p)
	r.inSurvey = p.ending() || searching || p.watchedForStall() || r.oom.suspected() || r.awaitingLook != nil || r.Command == 0
	r.server.lookAgain = false
	if !r.inSurvey {
		query.Skip = append(query.Skip, r.Command)
		return
	}
	query.Usage = query.Usage || p.watchedForStall()
	query.Identify = query.Identify || p.ending() || searching || r.awaitingLook != nil
	if r.Server != 0 && !searching {
		query.Settled = append(query.Settled, r.Server)
	}
}

// watchSurvey goes on blind for as long as a survey hangs.
func (m *Machine) watchSurvey() {
	if m.reached(m.survey.hungAt()) {
		m.survey.at = m.now
		m.look(process.Survey{Blind: true})
	}
}

func (e Surveyed) applyTo(m *Machine) {
	m.look(process.Survey(e))
	m.survey = survey{at: m.now}
}

// trees splits a survey by program. The key nil has the processes that belong to none.
func (m *Machine) trees(seen process.Survey) map[*program][]process.Info {
	slices.Sort(m.survey.reaped)
	owners, trees := map[process.PID]*program{}, map[*program][]process.Info{}
	for _, p := range seen.Processes {
		if p.PID == p.Root {
			owners[p.PID] = m.owner(p)
		}
	}
	for _, p := range seen.Processes {
		if _, gone := slices.BinarySearch(m.survey.reaped, p.PID); !gone {
			trees[owners[p.Root]] = append(trees[owners[p.Root]], p)
		}
	}
	return trees
}

// look hands each program its part of a survey.
func (m *Machine) look(seen process.Survey) {
	trees := m.trees(seen)
	for _, p := range m.programs {
		if seen.Blind {
			m.lookBlind(p, trees[p])
		} else {
			m.noticeLostDaemon(p, trees[p], trees[nil])
			m.lookAt(p, trees[p])
		}
	}
	if m.phase == sweeping && seen.Blind {
		m.closing.sweep.LookBlind(trees[nil], true)
	} else if m.phase == sweeping {
		m.closing.sweep.Look(trees[nil])
	}
}

func (m *Machine) lookAt(p *program, tree []process.Info) {
	if !p.hasProcesses() || !p.run.inSurvey {
		return
	}
	m.search(p, tree)
	if p.mainLives() {
		m.forwardAwaited(p, tree)
		m.settleOOM(p, tree)
		m.measureProgress(p, tree)
	}
	if p.ending() {
		p.run.stop.Look(tree)
	}
}

func (m *Machine) lookBlind(p *program, children []process.Info) {
	if p.mainLives() {
		m.forwardAwaited(p, nil)
		m.settleOOM(p, nil)
		p.run.progress.at = m.now
	}
	if p.ending() {
		p.run.stop.LookBlind(children, m.isAlone(p))
	}
}
