package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Stage is how far a start-up has come, from the spawn until the real server is up. A start-up may include a set-up:
// the entry point's creation of a new database. The stage moves back only if the data directory is emptied again.
//
//	NoSetup ──► SettingUp ──► ServerStarting ──► Over
//	   └────────────┴─────────────────────────────▲
type Stage uint8

const (
	// NoSetup means that nothing has touched the data directory yet, or that it already had data, so a stop can do no harm.
	NoSetup Stage = iota
	// SettingUp means that the entry point is creating a new database, which a stop would leave half made.
	SettingUp
	// ServerStarting means that the set-up has finished, and that the real server does not listen yet.
	// A server can lose a signal that comes this early, or die of it with its files open.
	ServerStarting
	// Over means that the real server is taken to be up, after a set-up or without one.
	Over
)

// Reach is who could connect to the database's port.
type Reach uint8

const (
	Nobody Reach = iota
	Loopback
	Network
)

// Observation is one snapshot of a program's process tree, with what else was known when it was taken.
// In this file, "the script" is the container's entry point, and "the server" is the database's own process.
type Observation struct {
	Tree         []model.Process // parents first
	NoProc       bool            // /proc could not be read, so Tree is not to be used
	CommandPID   model.PID       // the process that candor started, usually the entry point's script; 0 once it has ended
	TrackedPID   model.PID       // the server, if candor has already found one, or else CommandPID
	DirWritten   bool            // the data directory was empty and has gained an entry
	Reach        Reach
	ChecksPassed bool // the program's ready checks passed before the snapshot
	Stopping     bool // the script has ended or is being stopped, so a lack of commands does not show that its work is done
}

const (
	// commandGap is how long a script must run no command to count as idle. It is longer than the usual pause between two commands.
	commandGap = time.Second
	// serverStartTimeout is how long a new server is given to open its port, or to create its first file.
	serverStartTimeout = 5 * time.Second
	// maxTemporaryTime applies if the data directory already had data. A server that has answered for this long counts as the real one.
	maxTemporaryTime = time.Minute
	// maxCommandNames bounds the memory for a set-up that keeps running commands with new names.
	maxCommandNames = 1000
)

// setupTimeouts says when the set-up of a script that never execs its server counts as finished: once the script has run no command for
// idle, or only commands that it ran before for noNewCommand. The more clients can reach the server, the likelier it is the real one.
// A server that nobody can reach is nearly always temporary. It has timeouts at all only because candor may be watching the wrong port.
var setupTimeouts = [...]struct{ idle, noNewCommand time.Duration }{
	Nobody:   {30 * time.Second, 10 * time.Minute},
	Loopback: {commandGap, 30 * time.Second},
	Network:  {commandGap, 5 * time.Second},
}

// Startup follows the start of one run from snapshot to snapshot. On every start it tells whether a server is
// only temporary, and if the data directory was empty also how far the set-up has come.
//
// No script announces the end of its work, so that is inferred. It is certain once the script has replaced itself
// with the server. For a script that never does so, setupTimeouts decides.
type Startup struct {
	setup      database.Setup
	setupKnown bool         // candor knows how this kind of database is created; if false, only setup.Clients is filled in
	spec       model.Server // how to recognise the server's process
	firstBoot  bool         // the data directory was empty at the start
	stage      Stage

	last            activity  // what the last snapshot showed
	serverFoundAt   time.Time // when a snapshot first showed the current server
	temporaryUntil  time.Time // maxTemporaryTime after the current server first listened or answered; zero until it has
	serverListened  bool      // the database's port has been open while the current server ran
	temporaryServer model.PID // the last server beside which the script has run a command
	dirWritten      bool
	commandName     string          // the last known process name of Observation.CommandPID
	busyAt          time.Time       // when the script last did more than wait
	loadingAt       time.Time       // when the script last ran a client or a set-up tool
	newCommandAt    time.Time       // when the script last ran a command whose name was not in commandNames
	commandNames    map[string]bool // the names of all commands that the script has been seen to run
}

// NewStartup begins to follow a program that has just started. db says which database it is, such as Postgres, and is nil if unknown.
func NewStartup(db *database.Database, spec model.Server, firstBoot bool, now time.Time) *Startup {
	db = cmp.Or(db, &database.Database{})
	if len(spec.Names) == 0 { // --server none leaves no names, but following a set-up still requires recognising the server.
		spec = model.Server{Names: db.Processes, ToolOptions: db.ToolOptions}
	}
	return &Startup{
		setup: *cmp.Or(db.Setup, &database.Setup{Clients: db.Clients}), setupKnown: db.Setup != nil, spec: spec, firstBoot: firstBoot,
		busyAt: now, newCommandAt: now, commandNames: map[string]bool{},
	}
}

func (s *Startup) Stage() Stage { return s.stage }

// Server returns the server that the last snapshot showed, temporary or not, or 0.
func (s *Startup) Server() model.PID { return s.last.server.PID }

// ServerIsTemporary reports whether the script has run commands beside its current server, and the start-up is not over.
func (s *Startup) ServerIsTemporary() bool { return s.stage != Over && s.temporaryServer == s.Server() }

// CommandsBesideServer returns the commands that the last snapshot showed the script to run while its server ran.
func (s *Startup) CommandsBesideServer() []model.Process {
	if !s.last.hasServer() || s.last.hasManager {
		return nil
	}
	// Leave out shells: one that has just forked may be about to exec a mere log reader, such as tee in `server | tee log`.
	return slices.DeleteFunc(slices.Clone(s.last.busyCommands), func(p model.Process) bool { return p.ShellOrExecTool || len(p.Args) == 0 })
}

// Creators returns the processes that the last snapshot showed to be creating a new database, such as initdb.
// A process that copies an existing database, such as pg_basebackup, does not count.
func (s *Startup) Creators() []model.Process {
	a := s.last
	if !s.firstBoot || s.stage > SettingUp || a.commandIsServer {
		return nil
	}
	isDaemon := a.server.Root == a.server.PID
	scriptUsesServer := a.hasServer() && (a.hasClient || isDaemon && a.doesMoreThanSleep())
	if a.hasTemporaryArgs || s.setup.ServerCreatesData && scriptUsesServer {
		return append(slices.Clip(a.setupTools), a.server)
	}
	return a.setupTools
}

// ScriptOnlySleeps reports whether the last snapshot showed a script with no server, and no command but sleep or the like.
func (s *Startup) ScriptOnlySleeps() bool {
	return s.last.commandName != "" && !s.last.hasServer() && !s.last.doesMoreThanSleep()
}

// ScriptIsIdle reports whether the script has run no command for a while.
func (s *Startup) ScriptIsIdle(now time.Time) bool { return now.Sub(s.busyAt) >= commandGap }

func (s *Startup) idleOrTimedOut(now time.Time) bool {
	return s.ScriptIsIdle(now) || model.Reached(now, s.temporaryUntil)
}

// Done reports whether no more snapshots are needed: the start-up is over, and the script runs no more clients beside its server.
func (s *Startup) Done(now time.Time) bool {
	return s.stage == Over && (!s.last.hasServer() || s.last.commandIsServer || s.last.hasManager || s.idleOrTimedOut(now))
}

// AwaitsFirstFile reports whether a server that would create the data itself, such as mongod, has just started.
// That is no set-up yet, as the server may keep its data elsewhere, but a stop should wait and see.
func (s *Startup) AwaitsFirstFile(now time.Time) bool {
	return s.stage == NoSetup && s.setup.ServerCreatesData && s.last.hasServer() && now.Sub(s.serverFoundAt) < serverStartTimeout
}

// CommandEnded takes the last process name of the script, which has exited. If that is the server's name, the script had exec'd the server
// since the last snapshot, so the start-up is over. Before a set-up has been seen, the name may instead be a set-up tool's,
// as in `mysqld --initialize`, so it then counts only for a database that needs no such tool.
func (s *Startup) CommandEnded(name string) {
	conclusive := s.stage == SettingUp || s.stage == NoSetup && s.setup.ServerCreatesData
	if conclusive && name != s.commandName && isOneOf(name, s.spec.Names) {
		s.stage = Over
	}
}

// Observe takes one snapshot, and moves the stage on.
func (s *Startup) Observe(now time.Time, obs Observation) {
	a := classify(s.setup, s.spec, obs)
	if s.stage != SettingUp && a.hasServer() {
		// Ignore a process older than the server, such as cron, and a daemon: neither is the script's work on the server.
		unrelated := func(p model.Process) bool { return p.PID < a.server.PID || p.Root != obs.CommandPID }
		a.busyCommands = slices.DeleteFunc(a.busyCommands, unrelated)
	}
	if s.setup.TemporaryArgsAreCommon && len(a.busyCommands) == 0 && s.temporaryServer != a.server.PID {
		a.hasTemporaryArgs = false
	}
	if a.server.PID != s.Server() {
		obs.ChecksPassed = obs.ChecksPassed && s.Server() == 0 && s.temporaryServer == 0 // An earlier server may have given the answer.
		s.serverFoundAt, s.newCommandAt, s.busyAt = now, now, now
		s.serverListened, s.temporaryUntil = false, time.Time{}
	} else if len(a.server.Args) == 0 {
		a.hasTemporaryArgs = s.last.hasTemporaryArgs // A process that is exiting shows no arguments.
	}
	s.commandName, s.last = cmp.Or(a.commandName, s.commandName), a
	if s.serverListened && obs.Reach == Nobody {
		obs.ChecksPassed = false // The server has closed its port, so the passing checks are out of date.
	}
	s.serverListened = s.serverListened || a.hasServer() && obs.Reach != Nobody
	s.recordCommands(now)
	reach := s.serverReach(obs)
	if s.temporaryUntil.IsZero() && (reach != Nobody || obs.ChecksPassed) {
		s.temporaryUntil = now.Add(maxTemporaryTime)
		if s.stage == SettingUp {
			s.busyAt, s.newCommandAt = now, now // Until this moment the script was waiting for its server to start, as in `mongod --fork`.
		}
	}
	s.advanceStage(now, obs, reach)
}

func (s *Startup) recordCommands(now time.Time) {
	if len(s.last.busyCommands) > 0 {
		s.busyAt, s.temporaryServer = now, cmp.Or(s.Server(), s.temporaryServer)
	}
	if s.last.hasClient || s.last.setupTools != nil {
		s.loadingAt = now
	}
	for _, command := range s.last.busyCommands {
		if !s.commandNames[command.Name] && len(s.commandNames) < maxCommandNames {
			s.commandNames[command.Name], s.newCommandAt = true, now
		}
	}
}

// serverReach returns who can reach this run's server, which is not always what listens on the database's port.
func (s *Startup) serverReach(obs Observation) Reach {
	switch {
	case !s.last.hasServer(), s.last.hasTemporaryArgs && !s.last.commandIsServer:
		return Nobody
	case obs.ChecksPassed, s.stage == SettingUp && !s.setupKnown:
		return max(obs.Reach, Loopback) // The server may listen on a Unix socket, or on a port that candor does not know.
	}
	return obs.Reach
}

func (s *Startup) advanceStage(now time.Time, obs Observation, reach Reach) {
	a := s.last
	// If the command is only an idle shell, somebody else has filled the directory, as by a kubectl exec, and no set-up is to come.
	filledByOthers := s.stage == NoSetup && obs.DirWritten && a.commandIsIdle
	// A pg_basebackup that fails removes its files, and the script may then wait for ever to try again.
	emptiedAgain := s.dirWritten && !obs.DirWritten && !a.hasServer() && a.setupTools == nil
	if s.stage == SettingUp && emptiedAgain && !obs.Stopping {
		s.stage, s.dirWritten = NoSetup, false
	}
	s.dirWritten = s.dirWritten || obs.DirWritten
	if s.stage == NoSetup && s.firstBoot && !a.commandIsServer && (obs.DirWritten || a.setupTools != nil) {
		s.stage = SettingUp
	}
	if s.stage == SettingUp && a.commandIsServer {
		s.stage = ServerStarting
	}
	if s.stage == Over || obs.Stopping && !a.commandIsServer {
		return
	}
	if a.hasManager || filledByOthers || s.isOver(now, obs, reach) {
		s.stage = Over
	}
}

func (s *Startup) isOver(now time.Time, obs Observation, reach Reach) bool {
	unknownServerAnswers := !s.last.hasServer() && obs.ChecksPassed // The server has a name that candor does not know.
	switch {
	case obs.NoProc:
		return obs.ChecksPassed
	case s.stage == NoSetup:
		// With no set-up, only a server that no other host can reach may be temporary.
		wasReachable := !s.temporaryUntil.IsZero()
		return s.last.commandIsServer || reach == Network || wasReachable && (s.idleOrTimedOut(now) || unknownServerAnswers)
	case s.stage == ServerStarting:
		return reach != Nobody || now.Sub(s.serverFoundAt) >= serverStartTimeout
	case now.Sub(s.loadingAt) < commandGap:
		return false
	case unknownServerAnswers:
		return now.Sub(s.newCommandAt) >= setupTimeouts[max(obs.Reach, Loopback)].noNewCommand
	case !s.last.hasServer():
		return now.Sub(s.busyAt) >= setupTimeouts[Nobody].idle
	}
	return now.Sub(s.busyAt) >= setupTimeouts[reach].idle || now.Sub(s.newCommandAt) >= setupTimeouts[reach].noNewCommand
}
