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

// startup follows a run (one start of a program) from its spawn until the real server is up. In between, the entry point may do a set-up:
// create a new database in an empty directory, often with a temporary server. The program is unready meanwhile, and a stop waits for it.
type startup struct {
	*server.Startup
	dir           string    // the data directory, if that was empty at the start
	dirWritten    bool      // dir has gained an entry
	dirHasMarker  bool      // dir has the set-up marker file, which tells a later start that the set-up did not finish
	creatingSince time.Time // when a snapshot of the process tree first showed a new database being created
	checksPassed  bool      // the ready checks were passing when the latest snapshot was requested
	serverSeenAt  time.Time // when the last snapshot that showed the current server was requested

	stopMayWait bool // a stop has begun that may wait for a set-up; a second stop signal, or half of --stop-timeout passing, clears this
	waitLogged  bool // the log has said that the stop is waiting
	interrupted bool // a stop has signalled the entry point's script, or given up waiting for it, before the set-up was over
}

// newStartup returns nil if there is neither a set-up nor a server to look for.
func (p *program) newStartup(emptyDir string, now time.Time) *startup {
	if emptyDir == "" && !p.seeksServer() {
		return nil
	}
	return &startup{Startup: server.NewStartup(database.Find(p.cfg.Preset), p.cfg.Server, emptyDir != "", now), dir: emptyDir}
}

// writesSetupMarker reports whether candor keeps the set-up marker file in the data directory while a set-up of this run is under way.
func (r *run) writesSetupMarker() bool {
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
	case r.validatingPID != 0 && p.state == starting:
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
		s.dir, s.dirWritten, s.dirHasMarker = cmp.Or(facts.WrittenDir, s.dir), facts.WrittenDir != "", facts.HasMarker
	}
	s.Observe(m.now, server.Observation{
		Tree: snapshot.Processes, NoProc: snapshot.NoProc, CommandPID: r.CommandPID, TrackedPID: r.Tracked(),
		DirWritten: s.dirWritten, Reach: facts.Reach, ChecksPassed: s.checksPassed, Stopping: p.inStop() && !p.stopAwaitsSetup(),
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
		if !command.OnlyWaits() && !slices.Contains(r.clientPIDs, command.PID) && len(r.clientPIDs) < maxClients {
			r.clientPIDs = append(r.clientPIDs, command.PID)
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

// mustWriteMarkerSoon reports whether a set-up may be about to write its first file, which initdb does in some 20 ms. candor then polls
// often, so as to add the marker file right after. A SIGKILL between the two files would leave half-made data that no later start detects.
func (r *run) mustWriteMarkerSoon(now time.Time) bool {
	const window = 3 * time.Second
	s := r.startup
	if !r.inFirstBoot() || !r.writesSetupMarker() || s.dirHasMarker {
		return false
	}
	return now.Sub(cmp.Or(s.creatingSince, r.startedAt)) < window && s.Stage() <= server.SettingUp && !s.ScriptOnlySleeps()
}

// forgetTemporaryAnswers discards the results of health checks that a temporary server may have answered. An sd_notify READY=1 is kept
// if it came after that server was last seen (serverSeenAt), because the real server sends it only once.
func (p *program) forgetTemporaryAnswers(serverSeenAt time.Time) {
	for i, cfg := range p.cfg.Checks {
		if !cfg.Kind.OfVolume() && (cfg.Kind != model.NotifyCheck || !p.checks[i].lastAt.After(serverSeenAt)) {
			p.checks[i].attempts = attempts{downtimeExpected: p.checks[i].downtimeExpected}
		}
	}
}

func (m *Machine) emitSetupState(p *program, state SetupState) {
	s := p.run.startup
	m.emit(SetupChanged{p.id, state, s.dir, s.dirWritten, s.dirHasMarker})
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
// It returns SetupInterrupted if a stop or a signal cut the set-up short, and "" if the set-up finished, never began, or failed by itself.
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
