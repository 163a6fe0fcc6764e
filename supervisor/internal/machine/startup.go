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
)

// startup is the state of a run whose entry point may still be at work. It keeps the program unready while
// only a temporary server answers, and lets a stop wait for the set-up of a new database (stop_setup.go).
type startup struct {
	*server.Startup
	dir           string    // the data directory, if that was empty at the start
	dirWritten    bool      // dir has gained an entry
	dirMarked     bool      // dir has the mark of an unfinished set-up
	creatingSince time.Time // when a snapshot first showed a new database being created
	answers       bool      // the ready checks were passing when the latest snapshot was requested
	serverSeenAt  time.Time // when the last snapshot that showed the current server was requested

	stopMayWait bool // the stop is one that waits for a set-up, and nothing has ended that wait for good
	waitLogged  bool
	interrupted bool // a stop went ahead while the script ran
}

// newStartup returns nil if there is neither a set-up nor a server to look for.
func (p *program) newStartup(emptyDir string, now time.Time) *startup {
	if emptyDir == "" && !p.seeksServer() {
		return nil
	}
	return &startup{Startup: server.NewStartup(database.Find(p.cfg.Preset), p.cfg.Server, emptyDir != "", now), dir: emptyDir}
}

// marksSetup reports whether candor marks the data directory during a set-up, so that a later start can tell if it was cut short.
func (r *run) marksSetup() bool {
	db := database.Find(r.cfg.Preset)
	return db != nil && db.Setup != nil && r.cfg.Data.LockServerDir
}

// inFirstBoot reports whether the run began on an empty directory, whose set-up may still be to come or to finish.
func (r *run) inFirstBoot() bool {
	return r.startup != nil && r.startup.dir != "" && r.startup.Stage() != server.Over
}

func (r *run) settingUp() bool { return r.startup != nil && r.startup.Stage() == server.SettingUp }

// whyStartupNotReady says how the start-up keeps a program from being ready, or returns "".
func (p *program) whyStartupNotReady() string {
	switch r := p.run; {
	case r.settingUp():
		return "the first-time set-up of " + r.startup.dir + " is under way"
	case r.validating != 0 && p.state == starting:
		return "candor is looking at the data directory of its server"
	case r.startup == nil || r.startup.Stage() != server.NoSetup || p.state != starting || !p.readyChecksPass():
		return ""
	case r.snapshotNeed != snapshotFresh:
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

func (m *Machine) observeStartup(p *program, snapshot model.Snapshot, facts RunFacts) {
	r, s := p.run, p.run.startup
	stageBefore, serverBefore := s.Stage(), s.Server()
	if !snapshot.TimedOut && r.inFirstBoot() {
		s.dir, s.dirWritten, s.dirMarked = cmp.Or(facts.WrittenDir, s.dir), facts.WrittenDir != "", facts.Marked
	}
	s.Observe(m.now, server.Observation{
		Tree: snapshot.Processes, NoProc: snapshot.NoProc, Command: r.Command, Tracked: r.Tracked(),
		DirWritten: s.dirWritten, Reach: facts.Reach, Answers: s.answers, Stopping: p.inStop() && !p.stopAwaitsSetup(),
	})
	if s.Creators() != nil {
		s.creatingSince = cmp.Or(s.creatingSince, m.now)
	}
	if serverBefore != 0 && s.Server() != serverBefore {
		p.forgetTemporaryAnswers(s.serverSeenAt)
	}
	s.serverSeenAt = m.snapshot.at
	if live := r.Server(s.Server()); live != nil {
		live.Temporary = s.ServerIsTemporary()
	}
	for _, command := range s.CommandsBesideServer() {
		const maxClients = 16
		r.ranBesideServer = true
		if !command.OnlyWaits() && !slices.Contains(r.clients, command.PID) && len(r.clients) < maxClients {
			r.clients = append(r.clients, command.PID)
		}
	}
	if facts.Fatal && p.mayHaveMissedServer() {
		r.addServerExit(processExit{born: m.now, at: m.now, status: unknownStatus, shutdown: exitcode.ShutdownFailed})
	}
	if s.Stage() != stageBefore && p.state != draining {
		m.reportSetupStage(p, stageBefore)
	}
	if s.Done(m.now) && p.state != draining {
		r.startup, r.scriptIsIdle = nil, s.ScriptIsIdle(m.now)
	}
}

// mayHaveMissedServer reports whether a server may have come and gone between two snapshots,
// as in `while :; do redis-server bad.conf; sleep 1; done`.
func (p *program) mayHaveMissedServer() bool {
	r := p.run
	return p.state == starting && r.newestServer == 0 && len(r.serverExits) == 0 && r.startup.ScriptOnlySleeps()
}

// mustMarkSoon reports whether a set-up may be about to write its first file. A SIGKILL between that file and candor's mark
// would go unnoticed, and initdb needs only some 20 ms to get there, so candor polls often for a short while.
func (r *run) mustMarkSoon(now time.Time) bool {
	const window = 3 * time.Second
	s := r.startup
	if !r.inFirstBoot() || !r.marksSetup() || s.dirMarked {
		return false
	}
	return now.Sub(cmp.Or(s.creatingSince, r.startedAt)) < window && s.Stage() <= server.SettingUp && !s.ScriptOnlySleeps()
}

// forgetTemporaryAnswers drops a temporary server's check results, so that they do not make the next server ready.
// A notify check's message comes only once, so one from after the temporary server was last seen is kept.
func (p *program) forgetTemporaryAnswers(serverSeenAt time.Time) {
	for i, cfg := range p.cfg.Checks {
		if !cfg.Kind.OfVolume() && (cfg.Kind != model.NotifyCheck || !p.checks[i].lastAt.After(serverSeenAt)) {
			p.checks[i].attempts = attempts{}
		}
	}
}

func (m *Machine) emitSetupState(p *program, state SetupState) {
	s := p.run.startup
	m.emit(SetupChanged{p.id, state, s.dir, s.dirWritten, s.dirMarked})
}

func (m *Machine) reportSetupStage(p *program, before server.Stage) {
	r, s := p.run, p.run.startup
	switch {
	case s.dir == "":
	case s.Stage() == server.SettingUp:
		m.log(model.Info, p, "the first-time set-up of %s is under way; %s is not ready until that has finished", s.dir, p.cfg.Name)
		m.emitSetupState(p, SetupBegun)
		if s.stopMayWait {
			r.stop.AwaitSetupAgain() // The script has survived its stop signal, and has gone on to the set-up.
		}
	case s.Stage() == server.NoSetup:
		m.log(model.Info, p, "%s is empty again, so its first-time set-up is no longer under way", s.dir)
		m.emitSetupState(p, SetupUntouched)
	case before == server.SettingUp:
		m.log(model.Info, p, "the first-time set-up of %s has finished after %s", s.dir, text.Duration(m.now.Sub(r.startedAt)))
		m.emitSetupState(p, SetupFinished)
	case before == server.NoSetup:
		m.emitSetupState(p, SetupFinished)
	}
}

// reportFinalSetupState reports how a run that has ended left its set-up.
// It returns a cause if the set-up was cut short from outside, and did not fail by itself.
func (m *Machine) reportFinalSetupState(p *program) model.Cause {
	r, s := p.run, p.run.startup
	if s == nil || s.dir == "" {
		return ""
	}
	state := SetupUnfinished
	switch {
	case s.Stage() > server.SettingUp:
		state = SetupFinished
	case !s.dirWritten && (!s.interrupted || s.Stage() == server.NoSetup):
		state = SetupUntouched
	case !s.interrupted && r.commandExit.status == exitZero && len(r.crashes()) == 0:
		state = SetupFinished
	default:
		r.unfinishedSetupDir = s.dir
	}
	m.emitSetupState(p, state)
	outsideSignals := []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP}
	if state == SetupUnfinished && (s.interrupted || slices.Contains(outsideSignals, r.commandExit.status.Signal)) {
		return model.SetupInterrupted
	}
	return ""
}
