package machine

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

var (
	exitZero      = exitcode.Status{}
	unknownStatus = exitcode.Status{Unknown: true} // Before Linux 6.15, only a process's parent can learn its exit status.
)

// record is all that has happened in a run (one start of a program) which bears on its ending: its reason and exit code.
// Events only fill the record in. The function decide reads it once the run is over, so the order of the events does not matter.
type record struct {
	cfg *model.Program // the settings that the run began with
	env Environment
	// plainInit means that candor acts as tini would: it looks for no server, and waits for no process that outlives the command.
	plainInit bool
	stop.Processes

	startedAt, trackedEndedAt time.Time // the tracked process is the database's server if known, else the command that candor started
	wasReady                  bool
	forwarded                 []syscall.Signal // the signals other than stop requests that candor passed on

	commandExit   processExit
	serverExits   []processExit // sorted by pid; an exit is removed once the run has gone on with another server
	leftoverExits []processExit // the exits of other processes during a stop; one may be a database that candor did not identify

	// These four fields distinguish a script that runs a server for good from a one-off job, such as `pg_ctl start; psql; pg_ctl stop`.
	clientPIDs        []model.PID // the commands that the script has run beside its server
	namesClient       bool        // the script's text names one of the database's clients
	ranBesideServer   bool        // the script ran some command while its server ran, or daemonised the server and so was free to
	idledWhileServing bool        // the script went on to wait while its server served, as in `server & psql -f init.sql; wait`

	trigger       exitcode.Reason // why the stop began; empty if the program ended by itself
	triggerDetail string          // the trigger in words, such as "SIGTERM to candor"
	stopBegan     time.Time
	request       stopRequest // the stop signal that candor received, if any
	killedDetail  string      // which processes candor had to end with SIGKILL, and why, in words

	fatalLine          bool   // the output ended on a fatal error of the server's
	earlierCrashes     int    // how many crashes the program has survived in this container
	unfinishedSetupDir string // the data directory, if the run has left a new database in it half made
	nested             nestedCandor
	memory             *MemoryRead
}

// processExit is the end of one process, and how things stood at that moment.
type processExit struct {
	pid, group model.PID
	name       string    // the kernel's name for the process, if candor reaped it
	born       time.Time // when the process started; zero if no snapshot of the process tree showed it
	at         time.Time
	daemon     bool // the process was a server that had been reparented to candor
	reset      bool // the process was a backend whose crash made the server reset; see serverReset
	status     exitcode.Status
	// shutdown says whether the database's log and files show a clean shutdown. It stands in for an unknown exit status.
	shutdown        exitcode.Shutdown
	shutdownPending bool // shutdown is not filled in yet; a ShutdownEvidence event will bring it

	afterTrigger  bool             // candor had begun to stop the program
	stopSignals   []syscall.Signal // the signals that the stop had sent
	killed        bool             // the process died of candor's SIGKILL
	oomKill       oomKill
	heapExhausted bool       // a JVM had printed an OutOfMemoryError
	temporary     bool       // a server that ended during a set-up (the creation of a new database), or while its script still ran commands
	setupServer   bool       // a server that ended during a set-up, and beside which the script had also been seen to run commands
	blame         stop.Blame // whether the exit may decide the ending, if the process was neither the command nor a server
}

// unseen reports whether the process came and went between two snapshots.
func (e processExit) unseen() bool { return e.born.IsZero() }

// unexplained reports whether neither the kernel nor the database shows how the process ended.
func (e processExit) unexplained() bool {
	return e.status.Unknown && e.shutdown == exitcode.ShutdownUnknown
}

// MayAffectEnding reports whether a child's exit may bear on an ending. If so, the caller should first tell the machine of any OOM kills
// in the cgroup and any fatal errors in the program's output, and only then of the exit.
func (m *Machine) MayAffectEnding(e Exited) bool {
	return slices.ContainsFunc(m.programs, func(p *program) bool {
		return p.inStop() || p.active() && (p.supervises(e.PID) || p.mayBeUnseenServer(e))
	})
}

func (e Childless) applyTo(m *Machine) { m.childless = bool(e) }

func (e Exited) applyTo(m *Machine) {
	m.snapshot.recordReaped(e.PID)
	if m.phase == sweeping {
		m.closing.sweep.ProcessEnded(e.PID, e.Status)
		return
	}
	p := m.owner(model.Process{PID: e.PID, Group: e.Group, OwnerTag: e.OwnerTag})
	if p == nil {
		m.unchanged = true
		return
	}
	r, exit := p.run, p.run.describeExit(e, m.now)
	if r.stop != nil {
		r.stop.ProcessEnded(e.PID, e.Status)
	}
	r.Wrappers = slices.DeleteFunc(r.Wrappers, func(w model.Process) bool { return w.PID == e.PID })
	// A script waits for a client such as psql. A process that candor reaps as an orphan was thus a background task, and no client.
	r.clientPIDs = slices.DeleteFunc(r.clientPIDs, func(pid model.PID) bool { return pid == e.PID })
	isAlike := func(other processExit) bool { return other.status == e.Status && other.blame == exit.blame }
	switch {
	case e.PID == r.CommandPID:
		m.commandEnded(p, exit, e.Name)
	case r.IsServer(e.PID):
		m.serverEnded(p, exit)
	case e.PID == r.reset.canaryPID:
		r.canaryEnded(m.now)
	case p.mayBeUnseenServer(e):
		r.addServerExit(exit)
	case exit.blame != stop.Blameless && !slices.ContainsFunc(r.leftoverExits, isAlike):
		r.leftoverExits = append(r.leftoverExits, exit)
	default:
		m.unchanged = !p.inStop()
	}
}

func (r *run) describeExit(e Exited, now time.Time) processExit {
	exit := processExit{
		name: e.Name, pid: e.PID, group: e.Group, at: now, status: e.Status,
		afterTrigger: r.trigger != "", oomKill: r.oomKill, heapExhausted: r.heapExhausted,
	}
	if s := r.stop; s != nil {
		exit.stopSignals, exit.blame = s.SentSignals(), s.BlameOf(e.PID, e.Group)
		// If candor sent SIGKILL but the status shows another end, the process exited by itself just before, and does not count as killed.
		if s.WasKilled(e.PID) && (e.Status.Unknown || e.Status.EndedBy(syscall.SIGKILL)) {
			exit.killed, exit.blame, exit.status = true, stop.Blameless, exitcode.Status{Signal: syscall.SIGKILL}
		}
	}
	exit.shutdownPending = exit.status.Unknown
	return exit
}

// mayBeUnseenServer reports whether an orphan that has just failed may be a daemonised server which no snapshot showed.
// Such an orphan has the server's name and a higher pid than any known server, or it ends while candor waits for a daemon to appear.
func (p *program) mayBeUnseenServer(e Exited) bool {
	r := p.run
	named := p.isServerName(e.Name) && !r.settingUp() // During a set-up, the name could be a tool's, as in `mysqld --initialize`.
	return (named && e.PID > r.newestServer || p.awaitsDaemon()) && r.trigger == "" && !r.looksLikeStop(e.Status)
}

func (r *record) addServerExit(exit processExit) {
	// A killed server may orphan a thousand workers that have its name and the same exit status. Keep only one entry for them.
	isAlike := func(other processExit) bool { return other.unseen() && exit.unseen() && other.status == exit.status }
	r.serverExits = append(slices.DeleteFunc(r.serverExits, isAlike), exit)
	slices.SortFunc(r.serverExits, byPID)
}

func byPID(a, b processExit) int { return cmp.Compare(a.pid, b.pid) }

// serverExit returns the recorded exit of the server with that pid, or nil.
func (r *record) serverExit(pid model.PID) *processExit {
	if i := slices.IndexFunc(r.serverExits, func(e processExit) bool { return e.pid == pid }); i >= 0 {
		return &r.serverExits[i]
	}
	return nil
}

func (e OutputMatched) applyTo(m *Machine) {
	if p := m.programIn(e.Run, starting, running, stopping, draining); p != nil {
		p.run.heapExhausted, p.run.fatalLine = e.HeapExhausted, p.run.fatalLine || e.Fatal
	}
}

func (e ShutdownEvidence) applyTo(m *Machine) {
	if p := m.programIn(e.Run, starting, running, stopping, draining); p != nil {
		if exit := p.run.serverExit(e.PID); exit != nil {
			exit.shutdown, exit.shutdownPending = e.Shutdown, false
		}
	}
}

func (r *record) awaitsShutdownEvidence() bool {
	return slices.ContainsFunc(r.serverExits, func(e processExit) bool { return e.shutdownPending })
}
