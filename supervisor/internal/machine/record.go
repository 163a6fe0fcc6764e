package machine

import (
	"slices"
	"sort"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

var success = exitcode.Status{}

// record is all that has happened in a run which bears on its ending. Events only add to it,
// and verdict.go reads it whole, so the order in which their news arrives does not matter.
type record struct {
	cfg   *model.Program
	world World
	// plainInit means that candor stands in for one, and so follows no server and waits for no leftover.
	plainInit bool
	stop.Processes

	startedAt, mainEndedAt time.Time
	wasReady               bool
	forwarded              []syscall.Signal // that were passed on, and were no stop request

	command   exit
	servers   []exit // the ended ones, by pid, until a successor has taken their place
	leftovers []exit // those that failed during a stop, and may be a database that is not known as a server

	// clients are the commands that a script has run beside its server.
	clients     []model.PID
	namesClient bool // the script's text names one of the database's clients
	ranBeside   bool // it was free to run commands, as it slept beside its server or had made that a daemon
	leftServing bool // it went on to wait while its server served, as in `server & psql -f init.sql; wait`
	fatalLine   bool // the output ended on the server's word that it cannot go on

	reason      exitcode.Reason // for the stop; empty if the program ended by itself
	detail      string          // the evidence for that reason
	stopBegan   time.Time
	request     Signal // zero until a stop is requested
	requestedAt time.Time
	killed      string // what candor had to KILL, and why

	survived        int // crashes of the program, in this container
	unfinishedSetup string
	nested          nestedCandor
	memory          *MemoryRead
}

// exit is the end of one process.
type exit struct {
	pid, group model.PID
	born, at   time.Time // born is zero for one that no survey has shown
	daemon     bool
	status     exitcode.Status
	// shutdown is the database's own evidence, where the status is unknown. unread means that it is still to come.
	shutdown exitcode.Shutdown
	unread   bool

	// How things stood when it ended.
	inStop      bool
	stopSignals []syscall.Signal // that candor had sent
	killed      bool             // by candor
	oom         oomSuspicion
	heap        bool // a JVM had said that it was out of memory
	temporary   bool // a server that ended in a set-up, or while its script was still running commands
	inSetup     bool // a server that ended in a set-up, and whose script was seen to run commands beside it
	blame       stop.Blame
}

// LastWords is what a program's output shows that bears on a reason. It comes before the news of an exit.
type LastWords struct {
	Run           RunID
	HeapExhausted bool
	Fatal         bool
}

func (e LastWords) applyTo(m *Machine) {
	if p := m.current(e.Run, starting, running, stopping, draining); p != nil {
		p.run.heapExhausted, p.run.fatalLine = e.HeapExhausted, p.run.fatalLine || e.Fatal
	}
}

// Concerns reports whether a child's end may be part of an ending, and so is worth reading the cgroup for.
func (m *Machine) Concerns(e Exited) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool {
		return p.ending() || p.undisturbed() && (p.supervises(e.PID) || m.mayBeUnseenServer(p, e))
	})
}

// Supervises reports whether pid is a program's own process, and not an orphan.
func (m *Machine) Supervises(pid model.PID) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool { return p.supervises(pid) })
}

func (p *program) supervises(pid model.PID) bool {
	return p.hasProcesses() && (pid == p.run.Command || p.run.Server(pid) != nil || pid == p.run.reset.canary)
}

func (e Childless) applyTo(m *Machine) { m.childless = bool(e) }

func (e Exited) applyTo(m *Machine) {
	m.survey.forget(e.PID)
	if m.phase == sweeping {
		m.closing.sweep.Ended(e.PID, e.Status)
		return
	}
	p := m.owner(model.Process{PID: e.PID, Group: e.Group, Mark: e.Mark})
	if p == nil {
		m.unchanged = true
		return
	}
	r, ended := p.run, m.exitOf(p, e)
	r.Wrappers = slices.DeleteFunc(r.Wrappers, func(w model.Process) bool { return w.PID == e.PID })
	r.clients = slices.DeleteFunc(r.clients, func(pid model.PID) bool { return pid == e.PID }) // It has outlived its script, as a helper does.
	switch {
	case e.PID == r.Command:
		m.commandEnded(p, ended, e.Name)
	case r.Server(e.PID) != nil:
		m.serverEnded(p, ended)
	case e.PID == r.reset.canary:
		m.canaryEnded(p)
	case m.mayBeUnseenServer(p, e):
		r.addServer(ended)
	case ended.blame != stop.Blameless && !slices.ContainsFunc(r.leftovers, func(l exit) bool { return l.status == e.Status && l.blame == ended.blame }):
		r.leftovers = append(r.leftovers, ended)
	default:
		m.unchanged = !p.ending()
	}
}

// exitOf notes how things stand as a process ends, and tells the stop.
func (m *Machine) exitOf(p *program, e Exited) exit {
	r := p.run
	ended := exit{pid: e.PID, group: e.Group, at: m.now, status: e.Status, inStop: r.reason != "", oom: r.oom, heap: r.heapExhausted}
	if s := r.stop; s != nil {
		ended.stopSignals, ended.blame = s.Sent(), s.BlameOf(e.PID, e.Group)
		if s.WasKilled(e.PID) && (e.Status.Unknown || e.Status.By(syscall.SIGKILL)) { // Else it has ended by itself, just in time.
			ended.killed, ended.blame, ended.status = true, stop.Blameless, exitcode.Status{Signal: syscall.SIGKILL}
		}
		s.Ended(e.PID, e.Status)
	}
	ended.unread = ended.status.Unknown
	return ended
}

// mayBeUnseenServer is for a daemon that fails between two surveys. All that candor hears is the end of an orphan
// that has the server's name and is younger than its launcher, or of any orphan while a pid file is awaited.
func (m *Machine) mayBeUnseenServer(p *program, e Exited) bool {
	r := p.run
	named := m.seeksByName(p) && slices.Contains(p.cfg.Server.Names, e.Name) && !p.settingUp() // There it could be a tool.
	return (named && e.PID > r.youngestServer || p.awaitsDaemon()) && r.reason == "" && !r.isOrderly(e.Status)
}

func (r *record) addServer(ended exit) {
	// The thousand workers of a killed server end alike.
	r.servers = slices.DeleteFunc(r.servers, func(e exit) bool { return e.born.IsZero() && ended.born.IsZero() && e.status == ended.status })
	r.servers = append(r.servers, ended)
	sort.Slice(r.servers, func(i, j int) bool { return r.servers[i].pid < r.servers[j].pid })
}

// ShutdownRead follows the Exited of each followed server whose status is unknown.
type ShutdownRead struct {
	Run      RunID
	PID      model.PID
	Shutdown exitcode.Shutdown
}

func (e ShutdownRead) applyTo(m *Machine) {
	if p := m.current(e.Run, starting, running, stopping, draining); p != nil {
		if i := slices.IndexFunc(p.run.servers, func(ended exit) bool { return ended.pid == e.PID }); i >= 0 {
			p.run.servers[i].shutdown, p.run.servers[i].unread = e.Shutdown, false
		}
	}
}

func (r *record) awaitsEvidence() bool {
	return slices.ContainsFunc(r.servers, func(e exit) bool { return e.unread })
}
