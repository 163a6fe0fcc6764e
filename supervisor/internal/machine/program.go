package machine

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// program is what the machine knows of one supervised program, across all its runs (starts).
type program struct {
	cfg         *model.Program // the settings of the latest run: originalCfg, plus those of a database recognised after the spawn
	originalCfg *model.Program // the settings that each run begins with
	id          RunID          // identifies the latest run
	state       state

	blocked   StartBlocked // in the state preparing, what delays the start, such as a locked data directory
	run       *run         // nil unless the state is starting, running, stopping or draining
	restartAt time.Time    // when the state backoff ends

	starts          int // counts spawns, refused starts and survived crashes
	survivedCrashes int
	lastEnding      *exitcode.Ending // nil until the program has ended once
	ignoredEnding   *exitcode.Ending // a failure from before `supervisorctl update` removed a program, which must not end the container
	lastUptime      time.Duration
	recentRestarts  []time.Time // the restarts that still count against --max-restarts
	failedStarts    int         // how many runs in a row have ended before their minimum uptime
	checks          []check     // parallel to cfg.Checks
	hasAnswered     bool        // the server has answered a check, so a start-up probe passes

	// awaitingStop holds the administrators' requests, such as `candor hold`, that get their reply when the run ends.
	// awaitingStart holds those, such as `candor restart`, that get it at the next spawn.
	awaitingStop, awaitingStart []Ticket
	stopFailure                 string // the message of a failed stop during `candor restart`, kept for the reply
}

// run is one start of a program, from the spawn until its last process is gone.
type run struct {
	record
	startingSince time.Time // when the run was spawned, or when `candor hold` ended in a second candor that this run had started
	frozenAt      time.Time // when SIGSTOP froze the tracked process (the server if known, else the command); valid while Frozen
	heapExhausted bool      // the output shows a JVM's OutOfMemoryError
	oomKill       oomKill   // a recent OOM kill that may yet end the run
	lastProgress  progress  // the run's CPU time and I/O when it last made progress, for --stall-timeout
	startup       *startup  // follows the entry point's script until the real server is up; nil after that
	scriptIsIdle  bool      // the script only waited once the real server was up, as in `server & wait`

	snapshotNeed snapshotNeed // whether the run waits for a new snapshot of the process tree
	inSnapshot   bool         // the snapshot that is under way covers this run
	// pendingSignals are to be forwarded once a snapshot has shown whether a script above the server handles them.
	pendingSignals []syscall.Signal

	searchSince       time.Time          // when the search for a server last began afresh
	newestServer      model.PID          // the highest pid of any server found so far
	awaitsReplacement bool               // a server has crashed, and no other has replaced it
	hasManager        bool               // a cluster manager such as Patroni runs, which replaces servers on purpose
	validatingPID     model.PID          // the server whose data directory is being checked for whether it may run there, or 0
	recognisedDB      *database.Database // which database, such as Postgres, the command turned out to run after the spawn, or nil
	reset             serverReset        // detects a crash from which the server recovers in place
	daemonMissing     bool               // the last snapshot showed nothing that could be the daemon in the pid file
	daemonOverdue     bool               // the command has long ended, the pid file still names nothing, and candor has warned of it

	// The remaining fields are set in the states stopping and draining.
	stop       *stop.Stop
	stopOverAt time.Time  // when the stop had nothing more to do; zero until then
	adminVerb  model.Verb // set if an administrator has run `candor hold` or `candor restart`, which overrides the restart policy
}

// insertProgram puts a new program into the start order. No id is ever reused, so programs may come and go.
func (m *Machine) insertProgram(position int, cfg *model.Program) {
	p := &program{cfg: cfg, originalCfg: cfg, id: RunID{Program: m.nextID}, checks: make([]check, len(cfg.Checks))}
	if cfg.Traits.StartHeld {
		p.transition(held)
	}
	m.programs = slices.Insert(m.programs, position, p)
	m.byID[m.nextID], m.byName[cfg.Name] = p, p
	m.nextID++
}

// programIn returns the program whose latest run is id, if it is in one of the states. For a stale event it returns nil.
func (m *Machine) programIn(id RunID, states ...state) *program {
	if p := m.byID[id.Program]; p != nil && p.id == id && slices.Contains(states, p.state) {
		return p
	}
	return nil
}

func (p *program) isMain() bool { return p.cfg.Main }

// leadProgram returns the program whose settings apply to processes that belong to no program.
// That is the first main program (one whose end ends the container), or else the first program.
// If every program has been removed, it returns a placeholder.
func (m *Machine) leadProgram() *program {
	const defaultLeftoverTimeout = 10 * time.Second
	if len(m.programs) == 0 {
		return &program{cfg: &model.Program{Stop: model.Stop{LeftoverTimeout: defaultLeftoverTimeout}}}
	}
	return m.programs[max(0, slices.IndexFunc(m.programs, (*program).isMain))]
}
