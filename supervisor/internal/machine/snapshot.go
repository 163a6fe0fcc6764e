package machine

import (
	"slices"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// driverTimeout is when an answer of the driver's counts as hung, as it may be behind a hung disk.
const driverTimeout = 5 * time.Second

type (
	// TakeSnapshot is the effect that asks for a list of candor's descendants, and for what some runs need to know besides.
	TakeSnapshot struct {
		model.SnapshotQuery
		Runs []RunQuery
	}
	// RunQuery says which parts of a RunSight are wanted.
	RunQuery struct {
		Run                            RunID
		PIDFile, Written, Reach, Fatal bool
		Creators                       []model.Process // of a new database, whose directory is to be marked
	}
	// SnapshotTaken is the event that answers Survey.
	SnapshotTaken struct {
		model.Snapshot
		Runs map[RunID]RunSight
	}
	// RunSight is what was found of one run just before its processes were listed.
	RunSight struct {
		PIDFile    model.PID // that the file has named since the start, or 0
		WrittenDir string    // the data directory, if that was empty and has gained an entry
		Marked     bool      // it has the mark of a set-up that has not finished
		Fatal      bool      // the output ends on the word of a server that could not start
		Reach      server.Reach
	}
)

// survey is the reading of the process tree. At most one is under way, and an idle candor asks for none.
type survey struct {
	pending bool
	at      time.Time   // when it was asked for, or last answered; long ago before the first
	reaped  []model.PID // since it was asked for; their numbers are no longer safe to signal
}

// surveyNeed is how far a run has come in getting a survey that is newer than something that has happened.
type surveyNeed uint8

const (
	surveyFresh surveyNeed = iota
	surveyWanted
	surveyAsked
)

func (s *survey) forget(pid model.PID) {
	const mostRemembered = 1 << 16
	if s.pending && len(s.reaped) < mostRemembered {
		s.reaped = append(s.reaped, pid)
	}
}

func (s *survey) hungAt() time.Time {
	if !s.pending {
		return time.Time{}
	}
	return s.at.Add(driverTimeout)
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
		if !p.hasProcesses() {
			continue
		}
		need(min(p.cfg.StallTimeout/4, 5*time.Second), p.watchedForStall())
		need(0, p.run.survey == surveyWanted || m.reached(p.run.oom.settleAt) || p.mainLives() && p.run.awaitingSurvey != nil)
		if m.searching(p) {
			searchAt := m.nextSearchAt(p)
			need(searchAt.Sub(m.survey.at), !searchAt.IsZero())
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
	query := TakeSnapshot{SnapshotQuery: model.SnapshotQuery{SkipWorkers: true}}
	for _, p := range m.programs {
		if p.hasProcesses() {
			m.addToQuery(p, &query)
		}
	}
	m.do(query)
}

// addToQuery asks for what one run needs to know, and spares the survey a run that needs nothing.
func (m *Machine) addToQuery(p *program, query *TakeSnapshot) {
	r := p.run
	if r.survey == surveyWanted {
		r.survey = surveyAsked
	}
	identify := p.ending() || m.searching(p) || r.awaitingSurvey != nil
	r.inSurvey = identify || p.watchedForStall() || r.oom.suspected()
	if !r.inSurvey {
		query.Skip = append(query.Skip, r.Command)
		return
	}
	query.Usage, query.Identify = query.Usage || p.watchedForStall(), query.Identify || identify
	if p.watchedForStall() || p.lacksCanary() || p.mainLives() && m.lacksServer(p) || m.reached(r.oom.settleAt) {
		query.SkipWorkers = false
	}
	for _, server := range r.Servers {
		query.Servers = append(query.Servers, server.PID)
	}
	if p.lacksCanary() {
		query.Servers = nil
	}
	own := RunQuery{Run: p.id, PIDFile: p.cfg.PIDFile != "" && len(r.Servers) == 0, Written: r.firstBoot()}
	if w := r.startup; w != nil {
		w.answers = p.undisturbed() && (p.readyChecksPass() || !p.cfg.HasReadyChecks() && w.dir == "" && len(r.Servers) > 0)
		own.Reach = r.firstBoot() || p.state == starting && w.answers && r.Server(r.Command) == nil
		own.Creators, own.Fatal = w.Creators(), p.mayHaveMissedServer()
	}
	if own.PIDFile || own.Written || own.Reach || own.Fatal {
		query.Runs = append(query.Runs, own)
	}
}

// watchSurvey goes on blind for as long as a survey hangs.
func (m *Machine) watchSurvey() {
	if m.reached(m.survey.hungAt()) {
		m.survey.at = m.now
		m.look(SnapshotTaken{Snapshot: model.Snapshot{NoProc: true, TimedOut: true}})
	}
}

func (e SnapshotTaken) applyTo(m *Machine) {
	m.look(e)
	m.survey = survey{at: m.now}
}

// look hands each program its part of a survey.
func (m *Machine) look(seen SnapshotTaken) {
	slices.Sort(m.survey.reaped)
	owners, trees := map[model.PID]*program{}, map[*program][]model.Process{} // The key nil has what belongs to no program.
	for _, p := range seen.Processes {
		if p.PID == p.Root {
			owners[p.PID] = m.owner(p)
		}
	}
	for _, p := range seen.Processes {
		if _, reaped := slices.BinarySearch(m.survey.reaped, p.PID); !reaped {
			trees[owners[p.Root]] = append(trees[owners[p.Root]], p)
		}
	}
	for _, p := range m.programs {
		if !p.hasProcesses() || !p.run.inSurvey && !seen.TimedOut {
			continue
		}
		own, sight := model.Snapshot{Processes: trees[p], NoProc: seen.NoProc, TimedOut: seen.TimedOut}, seen.Runs[p.id]
		if !seen.NoProc {
			m.search(p, own.Processes, trees[nil], sight.PIDFile)
			m.noticeLostDaemon(p, own.Processes, trees[nil])
		}
		m.lookAt(p, own, sight)
	}
	if m.phase == sweeping {
		m.closing.sweep.Look(model.Snapshot{Processes: trees[nil], NoProc: seen.NoProc, TimedOut: seen.TimedOut})
	}
}

func (m *Machine) lookAt(p *program, seen model.Snapshot, sight RunSight) {
	r := p.run
	if r.survey == surveyAsked || seen.TimedOut {
		r.survey = surveyFresh
	}
	if r.startup != nil {
		m.lookAtStartup(p, seen, sight)
	}
	m.settleOOM(p, seen.Processes)
	if p.mainLives() {
		m.forwardAwaited(p)
		m.measureProgress(p, seen)
	}
	if p.state == stopping {
		m.recogniseInStop(p, seen.Processes)
	}
	if p.ending() {
		r.stop.Look(seen)
	}
}
