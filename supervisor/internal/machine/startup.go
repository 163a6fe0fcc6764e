package machine

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// SetupChanged is the effect that records how a first boot stands.
type SetupChanged struct {
	Run     RunID
	State   SetupState
	Dir     string
	Written bool
	Marked  bool // a new database was created there, and has the mark
}

func (SetupChanged) effect() {}

// SetupState is what the history has to know of a first boot.
type SetupState string

const (
	SetupBegun      SetupState = "begun"
	SetupFinished   SetupState = "finished"
	SetupUnfinished SetupState = "unfinished" // the run has ended, and left the data half made
	SetupUntouched  SetupState = "untouched"  // the run has ended, and the directory is still empty
)

// startup follows a run until its script has no more to do. A temporary server is not ready, and a stop waits for a first boot.
type startup struct {
	*server.FirstBoot
	dir             string // the data directory, if that was empty at the start
	written, marked bool
	creatingSince   time.Time // when a survey first showed a new database being created
	answers         bool      // the ready checks passed when the survey that is under way was asked for
	// serverSeenAt is when the last survey that showed the present server was asked for.
	serverSeenAt time.Time

	stopMayWait   bool
	waitAnnounced bool
	signalled     bool // a stop went ahead while the script ran
}

func (m *Machine) watchStartup(p *program, emptyDir string) *startup {
	if emptyDir == "" && !m.seeksServer(p) {
		return nil
	}
	return &startup{FirstBoot: server.FollowFirstBoot(database.Find(p.cfg.Preset), p.cfg.Server, emptyDir != "", m.now), dir: emptyDir}
}

// marksSetup reports whether candor marks a set-up in this run's data directory, and so also looks for the mark of an earlier one.
func (r *run) marksSetup() bool {
	db := database.Find(r.cfg.Preset)
	return db != nil && db.Setup != nil && r.cfg.Data.LockServerDir
}

// firstBoot reports whether the run began on an empty directory, whose set-up may still be to come or to finish.
func (r *run) firstBoot() bool {
	return r.startup != nil && r.startup.dir != "" && r.startup.Stage() != server.Over
}

// settingUp reports whether a script is setting up the data.
func (p *program) settingUp() bool {
	return p.run.startup != nil && p.run.startup.Stage() == server.UnderWay
}

// startupKeepsUnready says how a start-up keeps a program from being ready, or returns "".
func (p *program) startupKeepsUnready() string {
	switch w := p.run.startup; {
	case p.settingUp():
		return "the first-time set-up of " + w.dir + " is under way"
	case p.run.admitting != 0 && p.state == starting:
		return "candor is looking at the data directory of its server"
	case w == nil || w.Stage() != server.NotBegun || p.state != starting || !p.readyChecksPass():
		return ""
	case p.run.survey != surveyFresh:
		return "it has just begun to answer, and candor is looking at whether that is a temporary server"
	}
	return "what answers may be a temporary server, as it listens only on loopback and its script may still be at work"
}

func (p *program) readyChecksPass() bool {
	for i, cfg := range p.cfg.Checks {
		if cfg.Ready && cfg.Kind != model.DataCheck && p.checks[i].last.State != model.Serving {
			return false
		}
	}
	return p.cfg.HasReadyChecks()
}

func (m *Machine) lookAtStartup(p *program, seen model.Snapshot, sight RunSight) {
	r, w := p.run, p.run.startup
	stage, srv := w.Stage(), w.Server()
	if !seen.TimedOut && r.firstBoot() {
		w.dir, w.written, w.marked = cmp.Or(sight.WrittenDir, w.dir), sight.WrittenDir != "", sight.Marked
	}
	w.Observe(m.now, server.Sight{
		Tree: seen.Processes, Blind: seen.NoProc, Command: r.Command, Main: r.Main(), Written: w.written, Reach: sight.Reach, Answers: w.answers,
		Disturbed: p.ending() && !p.stopAwaitsSetup(),
	})
	if w.Creators() != nil {
		w.creatingSince = cmp.Or(w.creatingSince, m.now)
	}
	if srv != 0 && w.Server() != srv {
		p.forgetTemporaryAnswers(w.serverSeenAt)
	}
	w.serverSeenAt = m.survey.at
	if live := r.Server(w.Server()); live != nil {
		live.Temporary = w.IsTemporary()
	}
	for _, command := range w.CommandsBeside() {
		const enough = 16
		r.ranBeside = true
		if !command.OnlyWaits() && !slices.Contains(r.clients, command.PID) && len(r.clients) < enough {
			r.clients = append(r.clients, command.PID)
		}
	}
	if sight.Fatal && p.mayHaveMissedServer() {
		r.addServer(exit{born: m.now, at: m.now, status: exitcode.Status{Unknown: true}, shutdown: exitcode.ShutdownFailed})
	}
	if w.Stage() != stage && p.state != draining {
		m.setupMovedOn(p, stage)
	}
	if w.Done(m.now) && p.state != draining {
		r.startup, r.scriptWaits = nil, w.ScriptWaits(m.now)
	}
}

// mayHaveMissedServer is for `while :; do redis-server bad.conf; sleep 1; done`, whose server comes and goes between two surveys.
func (p *program) mayHaveMissedServer() bool {
	r := p.run
	return p.state == starting && r.youngestServer == 0 && len(r.servers) == 0 && r.startup.OnlySleeps()
}

// markIsNear reports whether a set-up may be about to write its first file. A KILL between that and the mark
// would go unnoticed, and initdb needs only some 20 ms to get there, so candor looks often for a short while.
func (r *run) markIsNear(now time.Time) bool {
	const while = 3 * time.Second
	w := r.startup
	return r.firstBoot() && r.marksSetup() && !w.marked && now.Sub(cmp.Or(w.creatingSince, r.startedAt)) < while && w.Stage() <= server.UnderWay && !w.OnlySleeps()
}

func (p *program) setupChanged(state SetupState) SetupChanged {
	w := p.run.startup
	return SetupChanged{p.id, state, w.dir, w.written, w.marked}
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

func (m *Machine) setupMovedOn(p *program, from server.BootStage) {
	r, w := p.run, p.run.startup
	switch {
	case w.dir == "":
	case w.Stage() == server.UnderWay:
		m.log(model.Info, p, "the first-time set-up of %s is under way; %s is not ready until that has finished", w.dir, p.cfg.Name)
		m.do(p.setupChanged(SetupBegun))
		if w.stopMayWait {
			r.stop.AwaitSetupAgain() // The script has outlived its signal, and has gone on to the set-up.
		}
	case w.Stage() == server.NotBegun:
		m.log(model.Info, p, "%s is empty again, so its first-time set-up is no longer under way", w.dir)
		m.do(p.setupChanged(SetupUntouched))
	case from == server.UnderWay:
		m.log(model.Info, p, "the first-time set-up of %s has finished after %s", w.dir, text.Duration(m.now.Sub(r.startedAt)))
		m.do(p.setupChanged(SetupFinished))
	case from == server.NotBegun:
		m.do(p.setupChanged(SetupFinished))
	}
}

func (p *program) stopAwaitsSetup() bool {
	return p.ending() && p.run.stop.Stage() == stop.AwaitingSetup
}

// awaitSetup lets a stop go on once it can do no harm.
func (m *Machine) awaitSetup(p *program) {
	r, w := p.run, p.run.startup
	if r.firstBoot() && r.Command != 0 && (len(r.stop.Sent()) > 0 || r.stop.Stage() >= stop.Killing) {
		w.signalled = true
	}
	switch {
	case !p.stopAwaitsSetup():
	case !r.firstBoot(), r.Command == 0:
		r.stop.EndSetupWait()
	case m.reached(r.stop.Halfway()):
		m.endSetupWait(p, "half of --stop-timeout has passed")
	case r.survey != surveyFresh, w.Stage() == server.Starting, w.AwaitsFirstFile(m.now):
	case w.Stage() == server.NotBegun:
		r.stop.EndSetupWait()
	case !w.waitAnnounced:
		w.waitAnnounced = true
		m.log(model.Warn, p, "the stop is waiting for the first-time set-up of %s to finish, as cutting it short would leave the data half made. "+
			"A second request, or half of --stop-timeout, ends the wait", w.dir)
		if p.cfg.Main && m.closing.requested() {
			m.do(Stopping{Detail: r.detail + ", during the first-time set-up of " + w.dir, Requested: true})
		}
	}
}

// endSetupWait lets a stop go on although the set-up may not have finished, and reports whether one was waiting.
func (m *Machine) endSetupWait(p *program, why string) bool {
	if !p.ending() || !p.run.firstBoot() {
		return false
	}
	p.run.startup.stopMayWait = false
	if !p.stopAwaitsSetup() {
		return false
	}
	if p.settingUp() {
		p.run.startup.signalled = true
		m.log(model.Warn, p, "%s, so the stop no longer waits for the set-up of %s", why, p.run.startup.dir)
	}
	p.run.stop.EndSetupWait()
	return true
}

// concludeSetup records how a run that has ended left its set-up.
// It returns a cause if the set-up was cut short from outside, and did not fail by itself.
func (m *Machine) concludeSetup(p *program) model.Cause {
	r, w := p.run, p.run.startup
	if w == nil || w.dir == "" {
		return ""
	}
	killed := slices.Contains([]syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}, r.command.status.Signal)
	state := SetupUnfinished
	switch {
	case w.Stage() > server.UnderWay:
		state = SetupFinished
	case !w.written && (!w.signalled || w.Stage() == server.NotBegun):
		state = SetupUntouched
	case !w.signalled && r.command.status == success && len(r.crashes()) == 0:
		state = SetupFinished
	default:
		r.unfinishedSetup = w.dir
	}
	m.do(p.setupChanged(state))
	if state == SetupUnfinished && (w.signalled || killed) {
		return model.SetupInterrupted
	}
	return ""
}
