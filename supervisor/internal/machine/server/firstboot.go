package server

import (
	"cmp"
	"slices"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// BootStage is how far a set-up has come. It moves back only if the directory is emptied again.
type BootStage uint8

const (
	// NotBegun means that nothing has touched the directory, or that it held data, so a stop can do no harm.
	NotBegun BootStage = iota
	// UnderWay means that a stop would leave the data half made.
	UnderWay
	// Starting means that the set-up has finished, and that the real server does not listen yet.
	// A server can lose a signal that comes this early, or die of it with its files open.
	Starting
	// Over means that the set-up has finished, or that there turned out to be none.
	Over
)

func (s BootStage) String() string {
	return [...]string{"not begun", "under way", "starting", "over"}[s]
}

// Reach is who could connect to the database's port.
type Reach uint8

const (
	Nobody Reach = iota
	Loopback
	Network
)

// Sight is what one survey shows of a program.
type Sight struct {
	Tree    []model.Process // parents first
	Blind   bool            // /proc could not be read, so Tree says nothing
	Command model.PID       // 0 once it has ended
	Main    model.PID       // the server that candor follows, or else the command
	Written bool            // the directory has gained an entry
	Reach   Reach
	Answers bool // the program has ready checks, and they passed before this survey
	// Disturbed means that the script has ended or is being stopped, so that its going quiet proves nothing.
	Disturbed bool
}

const (
	// settle outlasts the gap between two commands of a script.
	settle = time.Second
	// serverStart is how long a new server is given to open its port, or to create its first file.
	serverStart = 5 * time.Second
	// longestTemporary is how long a server on existing data may count as temporary, from its first answer.
	longestTemporary = time.Minute
	// mostNames bounds the memory of a set-up that runs ever new programs.
	mostNames = 1000
)

// patience gives, by the server's reach, how long a script that never execs must have only waited,
// or else have run no new program, for its set-up to count as finished. A server that nobody can
// reach is nearly always temporary; it gets a limit only because candor may have the wrong port.
var patience = [...]struct{ waiting, busy time.Duration }{
	Nobody:   {30 * time.Second, 10 * time.Minute},
	Loopback: {settle, 30 * time.Second},
	Network:  {settle, 5 * time.Second},
}

// FirstBoot follows one run's set-up from survey to survey.
type FirstBoot struct {
	setup      database.Setup
	setupKnown bool
	spec       model.Server
	empty      bool // the data directory was, at the start
	stage      BootStage

	server    model.PID // as of the last survey, or 0
	serverAt  time.Time // when that server was first seen
	idleBy    time.Time // when it has answered for longestTemporary
	listened  bool      // it has been seen to listen
	temporary model.PID // the last server beside which the script has run a command
	last      scene
	written   bool      // the directory has had an entry
	command   string    // what the command last ran as
	busyAt    time.Time // when the script last did more than wait
	loadAt    time.Time // when it last ran a client or a tool
	newAt     time.Time // when it last ran a program for the first time
	names     map[string]bool
}

// FollowFirstBoot returns the progress of a run that has just started. db may be nil.
func FollowFirstBoot(db *database.Database, spec model.Server, empty bool, now time.Time) *FirstBoot {
	db = cmp.Or(db, &database.Database{})
	if len(spec.Names) == 0 { // Under --server none, a set-up still has to be told from its server.
		spec = model.Server{Names: db.Processes, ToolOptions: db.ToolOptions}
	}
	return &FirstBoot{setup: *cmp.Or(db.Setup, &database.Setup{Clients: db.Clients}), setupKnown: db.Setup != nil, spec: spec, empty: empty, busyAt: now, newAt: now, names: map[string]bool{}}
}

// IsTemporary reports whether the script has run commands beside its server, and the start-up is not over.
func (p *FirstBoot) IsTemporary() bool {
	return p.stage != Over && p.temporary == p.server
}

// CommandsBeside returns the commands that the last survey showed the script to run beside its server.
func (p *FirstBoot) CommandsBeside() []model.Process {
	if p.last.server == 0 || p.last.managed {
		return nil
	}
	// A shell that has just forked may be about to become the reader of a log.
	return slices.DeleteFunc(slices.Clone(p.last.working), func(member model.Process) bool { return member.Launcher || len(member.Args) == 0 })
}

// Creators returns the processes that the last survey showed to be creating a new database. A clone and a restore have none.
func (p *FirstBoot) Creators() []model.Process {
	seen := p.last
	switch {
	case !p.empty || p.stage > UnderWay || seen.commandIsServer:
		return nil
	case seen.temporary, p.setup.ServerCreatesData && seen.server != 0 && (seen.client || seen.serverInfo.Root == seen.server && seen.doesMoreThanSleep()):
		return append(slices.Clip(seen.tools), seen.serverInfo)
	}
	return seen.tools
}

// OnlySleeps reports whether the last survey showed a script with no server, and no command but sleep or the like.
func (p *FirstBoot) OnlySleeps() bool {
	return p.last.command != "" && p.last.server == 0 && !p.last.doesMoreThanSleep()
}

// Done reports whether the start-up is over, and further surveys would not show the script to be a job either.
func (p *FirstBoot) Done(now time.Time) bool {
	return p.stage == Over && (p.last.server == 0 || p.last.commandIsServer || p.last.managed || p.isIdle(now))
}

// ScriptWaits reports whether the script has run no command for a while.
func (p *FirstBoot) ScriptWaits(now time.Time) bool { return now.Sub(p.busyAt) >= settle }

func (p *FirstBoot) isIdle(now time.Time) bool {
	return p.ScriptWaits(now) || model.Reached(now, p.idleBy)
}

// Stage returns the stage as of the last survey.
func (p *FirstBoot) Stage() BootStage { return p.stage }

// Server returns the server that the last survey found, temporary or not, or 0.
func (p *FirstBoot) Server() model.PID { return p.server }

// AwaitsFirstFile reports whether a server has just started that would create the data itself.
// That is no set-up yet, as the server may keep its data elsewhere, but a stop should wait and see.
func (p *FirstBoot) AwaitsFirstFile(now time.Time) bool {
	return p.stage == NotBegun && p.setup.ServerCreatesData && p.server != 0 && now.Sub(p.serverAt) < serverStart
}

// EndedAs takes the name under which the command has ended, which may show that it had become the server since the last survey.
// Before the first survey, that name could also be a tool's, such as mysqld --initialize, unless the database has no such tool.
func (p *FirstBoot) EndedAs(name string) {
	telling := p.stage == UnderWay || p.stage == NotBegun && p.setup.ServerCreatesData
	if telling && name != p.command && named(model.Process{Name: name}, p.spec.Names) {
		p.stage = Over
	}
}

// Observe takes one survey, and moves the stage on.
func (p *FirstBoot) Observe(now time.Time, sight Sight) {
	seen := describe(p.setup, p.spec, sight)
	if p.stage != UnderWay && seen.server != 0 {
		// What was there before the server is a helper, such as cron, and so is a daemon.
		seen.working = slices.DeleteFunc(seen.working, func(member model.Process) bool { return member.PID < seen.server || member.Root != sight.Command })
	}
	if seen.server == p.server && len(seen.serverInfo.Args) == 0 {
		seen.temporary = p.last.temporary // A process that is exiting shows no arguments.
	}
	p.command, p.last = cmp.Or(seen.command, p.command), seen
	if seen.server != p.server {
		sight.Answers = sight.Answers && p.server == 0 && p.temporary == 0 // Else it may have been another server that answered.
		p.server, p.serverAt, p.newAt, p.busyAt, p.listened, p.idleBy = seen.server, now, now, now, false, time.Time{}
	}
	if p.listened && sight.Reach == Nobody {
		sight.Answers = false // It is shutting down, which the checks have not found yet.
	}
	p.listened = p.listened || seen.server != 0 && sight.Reach != Nobody
	p.noteActivity(now, seen)
	reach := reachOf(sight, seen)
	if p.stage == UnderWay && !p.setupKnown && seen.server != 0 {
		reach = max(reach, Loopback) // candor does not know where such a server should listen.
	}
	if p.idleBy.IsZero() && (reach != Nobody || sight.Answers) {
		p.idleBy = now.Add(longestTemporary)
		if p.stage == UnderWay {
			p.busyAt, p.newAt = now, now // Until now the script was waiting for its server to start, as in mongod --fork.
		}
	}
	filledByOthers := p.stage == NotBegun && sight.Written && seen.commandIsIdle

	// A tool that fails removes its files, and the script may then wait for ever to try again.
	if p.stage == UnderWay && p.written && !sight.Written && seen.server == 0 && seen.tools == nil && !sight.Disturbed {
		p.stage, p.written = NotBegun, false
	}
	p.written = p.written || sight.Written
	if p.stage == NotBegun && p.empty && !seen.commandIsServer && (sight.Written || seen.tools != nil) {
		p.stage = UnderWay
	}
	if p.stage == UnderWay && seen.commandIsServer {
		p.stage = Starting
	}
	if p.stage == Over || sight.Disturbed && !seen.commandIsServer {
		return
	}
	if seen.managed || filledByOthers || p.isOver(now, sight, seen, reach) {
		p.stage = Over
	}
}

func (p *FirstBoot) noteActivity(now time.Time, seen scene) {
	if len(seen.working) > 0 {
		p.busyAt, p.temporary = now, cmp.Or(seen.server, p.temporary)
	}
	if seen.client || seen.tools != nil {
		p.loadAt = now
	}
	for _, command := range seen.working {
		if !p.names[command.Name] && len(p.names) < mostNames {
			p.names[command.Name], p.newAt = true, now
		}
	}
}

// reachOf corrects what listens on the port by what is known of the server.
func reachOf(sight Sight, seen scene) Reach {
	switch {
	case seen.server == 0, seen.temporary && !seen.commandIsServer:
		return Nobody
	case sight.Answers:
		return max(sight.Reach, Loopback) // perhaps on a socket, or on a port that only the checks know
	}
	return sight.Reach
}

func (p *FirstBoot) isOver(now time.Time, sight Sight, seen scene, reach Reach) bool {
	switch {
	case sight.Blind:
		return sight.Answers
	case p.stage == NotBegun:
		// There is no set-up, so only a server that nobody else can reach may be temporary.
		return seen.commandIsServer || reach == Network || !p.idleBy.IsZero() && (p.isIdle(now) || seen.server == 0 && sight.Answers)
	case p.stage == Starting:
		return reach != Nobody || now.Sub(p.serverAt) >= serverStart
	case now.Sub(p.loadAt) < settle:
		return false
	case seen.server == 0 && sight.Answers:
		// The server goes by a name that candor does not know.
		return now.Sub(p.newAt) >= patience[max(sight.Reach, Loopback)].busy
	case seen.server == 0:
		return now.Sub(p.busyAt) >= patience[Nobody].waiting
	}
	return now.Sub(p.busyAt) >= patience[reach].waiting || now.Sub(p.newAt) >= patience[reach].busy
}

// OLD PACKAGE COMMENT, to be folded in:
// Package firstboot decides when a start-up is over: at every boot, whether a server is only temporary, and on an
// empty data directory, how far the set-up has come. It is pure, and the state machine acts on the stage.
//
//	NotBegun ──► UnderWay ──► Starting ──► Over
//	    └────────────┴───────────────────────▲
//
// No script announces the end of its work, so that is inferred. The sure sign is that
// the script has replaced itself with the server. For one that never does, the sign is that
// it has had nothing new to do for a while; how long depends on how real its server surveys.
