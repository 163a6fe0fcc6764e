package lifecycle

import (
	"time"

	"github.com/candor-init/candor/internal/clock"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/firstboot"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/stop"
)

type (
	// LookAtSetup is the effect that asks how a first boot stands.
	LookAtSetup struct{ Run RunID }
	// SetupSeen is the event that answers it.
	SetupSeen struct {
		Run     RunID
		Survey  process.Survey
		Written bool // the data directory has gained an entry
		Reach   firstboot.Reach
	}
	// SetupChanged is the effect that records how a first boot stands.
	SetupChanged struct {
		Run     RunID
		State   SetupState
		Written bool
	}
)

func (LookAtSetup) effect()  {}
func (SetupChanged) effect() {}

// SetupState is what the history has to know of a first boot.
type SetupState string

const (
	SetupBegun      SetupState = "begun"
	SetupFinished   SetupState = "finished"
	SetupUnfinished SetupState = "unfinished" // the run has ended, and left the data half made
	SetupUntouched  SetupState = "untouched"  // the run has ended, and the directory is still empty
)

const (
	// setupPoll is how often a set-up that is under way is looked at.
	setupPoll = 100 * time.Millisecond
	// setupLookTimeout keeps a hung volume from holding up a signal or an ending.
	setupLookTimeout = 2 * time.Second
)

// setupWatch follows a run whose data directory was empty at its start, until the set-up is over.
type setupWatch struct {
	*firstboot.Progress
	dir     string
	written bool

	// At most one look is under way. It shows the world as it was after askedAt.
	pending         bool
	askedAt, seenAt time.Time
	answers         bool // the ready checks passed at askedAt
	// A decision that needs a fresh look waits for one that is asked for after neededAt.
	need     lookNeed
	neededAt time.Time
	// serverSeenAt is the askedAt of the last look that showed the present server.
	serverSeenAt time.Time

	stopMayWait   bool
	waitAnnounced bool
	signalled     bool // a stop went ahead while the script ran
	lastLookAsked bool
}

// lookNeed is how far the request for a fresh look has come.
type lookNeed uint8

const (
	lookSatisfied lookNeed = iota
	lookWanted
	lookAsked
)

// watchSetup returns the watch for a run that starts on emptyDir, or nil if there is no such directory.
func (m *Machine) watchSetup(p *program, emptyDir string) *setupWatch {
	if emptyDir == "" {
		return nil
	}
	return &setupWatch{Progress: firstboot.Follow(database.Find(p.cfg.Preset), p.cfg.Server, m.now), dir: emptyDir, seenAt: m.now}
}

// settingUp reports whether a script is setting up the data.
func (p *program) settingUp() bool {
	return p.run.setup != nil && p.run.setup.Stage() == firstboot.UnderWay
}

// serverIsTemporary reports whether the script is still at work, undisturbed, so that the end of a server is not the run's.
func (p *program) serverIsTemporary() bool {
	return p.stopAwaitsSetup() || p.settingUp() && p.undisturbed()
}

// setupKeepsUnready says how a first boot keeps a program from being ready, or returns "".
func (p *program) setupKeepsUnready() string {
	switch w := p.run.setup; {
	case p.settingUp():
		return "the first-time set-up of " + w.dir + " is under way"
	case w != nil && w.Stage() == firstboot.NotBegun && p.readyChecksPass():
		return "what answers may be the temporary server of a first-time set-up"
	}
	return ""
}

func (p *program) readyChecksPass() bool {
	for i, cfg := range p.cfg.Checks {
		if cfg.Ready && cfg.Kind != model.DataCheck && p.checks[i].last.State != model.Serving {
			return false
		}
	}
	return p.cfg.HasReadyChecks()
}

// nextSetupLookAt returns when the next look is due, or the zero time.
func (p *program) nextSetupLookAt() time.Time {
	w := p.run.setup
	switch {
	case w.pending:
		return time.Time{}
	case w.need == lookWanted:
		return w.neededAt
	case p.state == draining:
		return time.Time{}
	case w.Stage() != firstboot.NotBegun || p.state == stopping:
		return w.seenAt.Add(setupPoll)
	case p.state == starting && p.readyChecksPass():
		return w.seenAt
	}
	// A command that sets nothing up may run for ever, so the looks grow rare.
	// Nothing is missed by that, as every decision asks for a look of its own.
	return w.seenAt.Add(max(setupPoll, w.seenAt.Sub(p.run.startedAt)/2))
}

func (p *program) setupDeadlines(next *clock.Next) {
	if p.hasProcesses() && p.run.setup != nil {
		next.Add(p.nextSetupLookAt(), p.run.setup.lookGivenUpAt())
	}
}

func (w *setupWatch) needLook(now time.Time) { w.need, w.neededAt = lookWanted, now }

func (w *setupWatch) lookGivenUpAt() time.Time {
	if w.need == lookSatisfied {
		return time.Time{}
	}
	return w.neededAt.Add(setupLookTimeout)
}

// advanceSetup lets a stop go on once it can do no harm, and asks for the looks that are due.
func (m *Machine) advanceSetup(p *program) {
	w := p.run.setup
	if w == nil {
		return
	}
	if m.reached(w.lookGivenUpAt()) {
		w.need = lookSatisfied
	}
	if p.state == stopping && (len(p.run.stop.Sent()) > 0 || p.run.stop.Stage() >= stop.Killing) {
		w.signalled = true
	}
	if p.stopAwaitsSetup() {
		m.advanceSetupWait(p)
	}
	if m.reached(p.nextSetupLookAt()) {
		m.lookAtSetup(p)
	}
}

// scriptEnded takes note of what the command was at its end. It may have become a server that failed between two looks.
func (m *Machine) scriptEnded(p *program, name string) {
	if w := p.run.setup; w != nil {
		if from := w.Stage(); w.EndedAs(name) {
			m.setupMovedOn(p, from)
		}
	}
}

func (m *Machine) lookAtSetup(p *program) {
	w := p.run.setup
	w.pending, w.askedAt, w.answers = true, m.now, p.undisturbed() && p.readyChecksPass()
	if w.need == lookWanted {
		w.need = lookAsked
	}
	m.do(LookAtSetup{p.id})
}

func (e SetupSeen) applyTo(m *Machine) {
	p := m.current(e.Run, starting, running, stopping, draining)
	if p == nil || p.run.setup == nil {
		m.unchanged = true
		return
	}
	w := p.run.setup
	w.pending, w.seenAt, w.written = false, m.now, e.Written
	if w.need == lookAsked {
		w.need = lookSatisfied
	}
	stage, server := w.Stage(), w.Server()
	w.Observe(m.now, firstboot.Sight{
		Tree: m.trees(e.Survey)[p], Blind: e.Survey.Blind, Command: p.run.Command, Written: e.Written, Reach: e.Reach, Answers: w.answers,
		Disturbed: p.ending() && !p.stopAwaitsSetup(),
	})
	if server != 0 && w.Server() != server {
		p.forgetTemporaryAnswers(w.serverSeenAt)
	}
	w.serverSeenAt = w.askedAt
	if w.Stage() != stage && p.state != draining {
		m.setupMovedOn(p, stage)
	}
}

// forgetTemporaryAnswers drops what a temporary server has answered, so that it does not pass for its successor's word.
// A notification comes only once, so one from after that server was last seen is kept.
func (p *program) forgetTemporaryAnswers(serverSeenAt time.Time) {
	for i, cfg := range p.cfg.Checks {
		if !cfg.Kind.OfVolume() && (cfg.Kind != model.NotifyCheck || !p.checks[i].at.After(serverSeenAt)) {
			p.checks[i].attempts = attempts{}
		}
	}
}

func (m *Machine) setupMovedOn(p *program, from firstboot.Stage) {
	r, w := p.run, p.run.setup
	switch {
	case w.Stage() == firstboot.UnderWay:
		m.log(model.Info, p, "%s was empty, and its first-time set-up is under way; %s is not ready until that has finished", w.dir, p.cfg.Name)
		m.do(SetupChanged{p.id, SetupBegun, w.written})
		if w.stopMayWait {
			// The script has outlived its signal, as bash does an INT, and has gone on to the set-up.
			r.stop.AwaitSetupAgain()
		}
	case w.Stage() == firstboot.NotBegun:
		m.log(model.Info, p, "%s is empty again, so its first-time set-up is no longer under way", w.dir)
		m.do(SetupChanged{p.id, SetupUntouched, w.written})
	case from == firstboot.UnderWay:
		m.log(model.Info, p, "the first-time set-up of %s has finished after %s", w.dir, human.Duration(m.now.Sub(r.startedAt)))
		m.do(SetupChanged{p.id, SetupFinished, w.written})
	case from == firstboot.NotBegun:
		m.do(SetupChanged{p.id, SetupFinished, w.written})
	}
	if w.Stage() == firstboot.Over {
		r.setup = nil
		if p.ending() {
			r.stop.EndSetupWait()
		}
	}
}
