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
// Events only fill the record in, and decide reads it whole, so the order in which the events arrive does not matter.
type record struct {
	cfg *model.Program // the settings that the run began with
	env Environment
	// plainInit means that candor acts as an init such as tini would, and so looks for no server and waits for no leftover.
	plainInit bool
	stop.Processes

	startedAt, trackedEndedAt time.Time // the tracked process is the server if one is known, else the command
	wasReady                  bool
	forwarded                 []syscall.Signal // the signals other than stop requests that candor passed on

	commandExit   processExit
	serverExits   []processExit // sorted by pid, and dropped once another server has taken over
	leftoverExits []processExit // of other processes that ended during a stop, and may be a database that candor did not identify

	// These four fields tell a script that serves from a one-off job that only uses a server; see isJob.
	clientPIDs        []model.PID // the commands that the script has run beside its server
	namesClient       bool        // the script's text names one of the database's clients
	ranBesideServer   bool        // the script could have run a client: it ran some command beside its server, or made that a daemon
	idledWhileServing bool        // the script went on to wait while its server served, as in `server & psql -f init.sql; wait`

	trigger       exitcode.Reason // why the stop began; empty if the program ended by itself
	triggerDetail string          // the trigger in words, such as "SIGTERM to candor"
	stopBegan     time.Time
	request       stopRequest // the stop signal that candor received, if any
	killedDetail  string      // what candor had to send SIGKILL, and why

	fatalLine          bool   // the output ended on a fatal error of the server's
	earlierCrashes     int    // how many crashes the program has survived in this container
	unfinishedSetupDir string // the data directory, if the run has left a new database in it half made
	nested             nestedCandor
	memory             *MemoryRead
}

// processExit is the end of one process, and how things stood at that moment.
type processExit struct {
	pid, group model.PID
	born       time.Time // when the process started; zero if no snapshot of the process tree showed it
	at         time.Time
	daemon     bool // the process was a server that had been reparented to candor
	status     exitcode.Status
	// shutdown is what the database's log and files show, which stands in for an unknown exit status.
	shutdown        exitcode.Shutdown
	shutdownPending bool // the loop has yet to report the field above, in a ShutdownEvidence

	afterTrigger  bool             // candor had begun to stop the program
	stopSignals   []syscall.Signal // the signals that the stop had sent
	killed        bool             // the process died of candor's SIGKILL
	oomKill       oomKill
	heapExhausted bool       // a JVM had printed an OutOfMemoryError
	temporary     bool       // a server that ended during a set-up (the creation of a new database), or while its script still ran commands
	setupServer   bool       // the surer case of temporary: it ended during a set-up, and its script had run commands beside it
	blame         stop.Blame // whether the exit may decide the ending, if the process was neither the command nor a server
}

// unseen reports whether the process came and went between two snapshots.
func (e processExit) unseen() bool { return e.born.IsZero() }

// unexplained reports whether neither the kernel nor the database shows how the process ended.
func (e processExit) unexplained() bool {
	return e.status.Unknown && e.shutdown == exitcode.ShutdownUnknown
}

// MayAffectEnding reports whether a child's exit may be part of an ending, so that the loop should first read the cgroup and the output.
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
	// A script waits for its clients. So one that candor reaps, as an orphan, was only a background task.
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
		pid: e.PID, group: e.Group, at: now, status: e.Status,
		afterTrigger: r.trigger != "", oomKill: r.oomKill, heapExhausted: r.heapExhausted,
	}
	if s := r.stop; s != nil {
		exit.stopSignals, exit.blame = s.SentSignals(), s.BlameOf(e.PID, e.Group)
		// Any other exit status shows that the process ended by itself, just before the SIGKILL.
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
	// The thousand workers of a killed server end alike, and one entry stands for them all.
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
