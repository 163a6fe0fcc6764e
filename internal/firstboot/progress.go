// Package firstboot decides how far a script has come in setting up an empty data directory.
// It is pure: the supervisor takes the looks, and the state machine acts on the stage.
//
//	NotBegun ──► UnderWay ──► Starting ──► Over
//	    └────────────┴───────────────────────▲
//
// No script announces the end of its set-up, so that is inferred. The sure sign is that
// the script has replaced itself with the server. For one that never does, the sign is that
// it has had nothing new to do for a while; how long depends on how real its server looks.
package firstboot

import (
	"cmp"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

// Stage is how far a set-up has come. It moves back only if the directory is emptied again.
type Stage uint8

const (
	// NotBegun means that nothing has touched the directory, so a stop can do no harm.
	NotBegun Stage = iota
	// UnderWay means that a stop would leave the data half made.
	UnderWay
	// Starting means that the set-up has finished, and that the real server does not listen yet.
	// A server can lose a signal that comes this early, or die of it with its files open.
	Starting
	// Over means that the set-up has finished, or that there turned out to be none.
	Over
)

func (s Stage) String() string { return [...]string{"not begun", "under way", "starting", "over"}[s] }

// Reach is who could connect to the database's port.
type Reach uint8

const (
	Nobody Reach = iota
	Loopback
	Network
)

// Sight is one look at a program whose data directory was empty at its start.
type Sight struct {
	Tree    []process.Info // parents first
	Blind   bool           // /proc could not be read, so Tree says nothing
	Command process.PID    // 0 once it has ended
	Written bool           // the directory has gained an entry
	Reach   Reach
	Answers bool // the program has ready checks, and they passed before this look
	// Disturbed means that the script has ended or is being stopped, so that its going quiet proves nothing.
	Disturbed bool
}

const (
	// settle outlasts the gap between two commands of a script.
	settle = time.Second
	// serverStart is how long a new server is given to open its port, or to create its first file.
	serverStart = 5 * time.Second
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

// Progress follows one run's set-up from look to look.
type Progress struct {
	db    *database.Database
	spec  model.Server
	stage Stage

	server   process.PID // as of the last look, or 0
	serverAt time.Time   // when that server was first seen
	listened bool        // that server has been seen to listen
	written  bool        // the directory has had an entry
	command  string      // what the command last ran as
	busyAt   time.Time   // when the script last did more than wait
	loadAt   time.Time   // when it last ran a client or a tool
	newAt    time.Time   // when it last ran a program for the first time
	names    map[string]bool
}

// Follow returns the progress of a run that has just started on an empty directory.
func Follow(db *database.Database, spec model.Server, now time.Time) *Progress {
	if len(spec.Names) == 0 { // Under --server none, a set-up still has to be told from its server.
		spec = model.Server{Names: db.Processes, ToolOptions: db.ToolOptions}
	}
	return &Progress{db: db, spec: spec, busyAt: now, newAt: now, names: map[string]bool{}}
}

// Stage returns the stage as of the last look.
func (p *Progress) Stage() Stage { return p.stage }

// Server returns the server that the last look found, temporary or not, or 0.
func (p *Progress) Server() process.PID { return p.server }

// AwaitsFirstFile reports whether a server has just started that would create the data itself.
// That is no set-up yet, as the server may keep its data elsewhere, but a stop should wait and see.
func (p *Progress) AwaitsFirstFile(now time.Time) bool {
	return p.stage == NotBegun && p.db.Setup.ServerCreatesData && p.server != 0 && now.Sub(p.serverAt) < serverStart
}

// EndedAs takes the name under which the command has ended, and reports whether that shows that it had become the server.
// Before the first look, that name could also be a tool's, such as mysqld --initialize, unless the database has no such tool.
func (p *Progress) EndedAs(name string) bool {
	telling := p.stage == UnderWay || p.stage == NotBegun && p.db.Setup.ServerCreatesData
	became := telling && name != p.command && named(process.Info{Name: name}, p.spec.Names)
	if became {
		p.stage = Over
	}
	return became
}

// Observe takes one look, and moves the stage on.
func (p *Progress) Observe(now time.Time, sight Sight) {
	seen := describe(p.db, p.spec, sight)
	p.command = cmp.Or(seen.command, p.command)
	if seen.server != p.server {
		p.server, p.serverAt, p.newAt, p.busyAt = seen.server, now, now, now
		p.listened, sight.Answers = false, false // It was another server that answered.
	}
	if p.listened && sight.Reach == Nobody {
		sight.Answers = false // It is shutting down, which the checks have not found yet.
	}
	p.listened = p.listened || seen.server != 0 && sight.Reach != Nobody
	p.noteActivity(now, seen)
	reach := reachOf(sight, seen)
	filledByOthers := p.stage == NotBegun && sight.Written && seen.commandIsIdle

	// A tool that fails removes its files, and the script may then wait for ever to try again.
	if p.stage == UnderWay && p.written && !sight.Written && seen.server == 0 && !seen.tool && !sight.Disturbed {
		p.stage, p.written = NotBegun, false
	}
	p.written = p.written || sight.Written
	if p.stage == NotBegun && !seen.commandIsServer && (sight.Written || seen.tool || seen.temporary) {
		p.stage = UnderWay
	}
	if p.stage == UnderWay && seen.commandIsServer {
		p.stage = Starting
	}
	if sight.Disturbed && !seen.commandIsServer {
		return
	}
	if seen.managed || filledByOthers || p.isOver(now, sight, seen, reach) {
		p.stage = Over
	}
}

func (p *Progress) noteActivity(now time.Time, seen scene) {
	if len(seen.working) > 0 {
		p.busyAt = now
	}
	if seen.client || seen.tool {
		p.loadAt = now
	}
	for _, name := range seen.working {
		if !p.names[name] && len(p.names) < mostNames {
			p.names[name], p.newAt = true, now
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

func (p *Progress) isOver(now time.Time, sight Sight, seen scene, reach Reach) bool {
	switch {
	case sight.Blind:
		return sight.Answers
	case p.stage == NotBegun:
		// Whatever serves has its data somewhere else.
		return seen.commandIsServer || reach != Nobody || sight.Answers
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
