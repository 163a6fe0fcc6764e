package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// Event is an input to Machine, a state machine that does no I/O. The supervisor's loop (the loop) does the I/O: it carries out the
// machine's effects, such as Spawn, and reports back with events. This file declares every event; the applyTo methods are in other files.
type Event interface{ applyTo(*Machine) }

// RunID identifies one start of one program, so that a late event about an earlier start is ignored.
type RunID struct{ Program, Serial int }

// Ticket pairs a request, such as an administrator's `candor hold`, with its Reply.
type Ticket uint64

// Tick says only that time has passed. It is also the first event.
type Tick struct{}

// The events of a start.
type (
	// StartBlocked says that the work before a start has to wait, as for the lock on the data directory. Detail says for what,
	// and is empty once the wait is over.
	StartBlocked struct {
		Run    RunID
		Held   bool // the reason is that the --hold-file exists
		Detail string
	}
	// Prepared says that the work before a start, such as locking the data directory, is done, so the program may be spawned.
	Prepared struct{ Run RunID }
	// Spawned says that the program's command has been started as process PID.
	Spawned struct {
		Run RunID
		PID model.PID
		// EmptyDir is the data directory of a known database, if the entry point may have yet to create a database in it.
		EmptyDir string
		// NamesClient means that the command line, or the script that it runs, names one of the database's clients.
		NamesClient bool
	}
	// StartRefused says that the program cannot be started, because the work before the start, or the spawn itself, has failed.
	StartRefused struct {
		Run    RunID
		Reason exitcode.Reason
		Code   int
		Detail string
	}
	// DataDirValidated reports whether a server may run on the data directory that it uses.
	DataDirValidated struct {
		Run     RunID
		PID     model.PID
		Refusal string // why the server may not run there; empty if it may
		Shared  bool   // another container's server runs on the same directory
	}
	// DatabaseRecognised says that a command which matched no preset (the settings for a known database) has exec'd a known server.
	DatabaseRecognised struct {
		Run      RunID
		Database *database.Database
	}
)

// The events about processes and their health.
type (
	// Exited is the end of a child of candor, or of a process whose exit the machine has asked the loop to watch.
	Exited struct {
		PID, Group model.PID      // Group is 0 unless the process was candor's child
		OwnerTag   model.OwnerTag // the owner tag: an inherited number that traces an orphan to its program
		Status     exitcode.Status
		// Name is a child's process name at its exit. It is filled in only if candor looks for a database's server among the processes.
		Name string
	}
	// OutputMatched reports lines in a program's output that may explain why it ended. It comes just before an Exited.
	OutputMatched struct {
		Run           RunID
		HeapExhausted bool // a JVM has printed an OutOfMemoryError
		Fatal         bool // the output ends on a fatal error of the server's
	}
	// ShutdownEvidence says whether a server's log and files show a clean shutdown.
	// It follows the Exited of each watched server whose exit status is unknown.
	ShutdownEvidence struct {
		Run      RunID
		PID      model.PID
		Shutdown exitcode.Shutdown
	}
	// Frozen says that a child, or the process in a pid file, was suspended by a signal such as SIGSTOP (true) or continued (false).
	Frozen struct {
		PID    model.PID
		Frozen bool
	}
	// Childless says whether candor has no child process.
	Childless bool
	// Checked is the result of one attempt of one of a program's checks.
	Checked struct {
		Run    RunID
		Check  int // the check's position among the program's checks
		Result model.CheckResult
	}
	// SnapshotTaken brings the snapshot (a list of candor's descendant processes) that the machine asked for.
	SnapshotTaken struct {
		model.Snapshot
		Runs map[RunID]RunFacts
	}
	// RunFacts is what the machine asked to know about one run along with a snapshot. The loop reads it just before it lists the processes.
	RunFacts struct {
		PIDInFile  model.PID    // the process that the pid file has come to name since the start, or 0
		WrittenDir string       // the data directory, if that was empty and has gained an entry
		HasMarker  bool         // the data directory has the set-up marker file, which shows that a new database is not complete
		Fatal      bool         // the output ends on the fatal error of a server that could not start
		Reach      server.Reach // who could connect to the database's port
	}
)

// The events about memory.
type (
	// OOMKilled says that the cgroup's count of OOM kills rose.
	OOMKilled struct{ Kills uint64 }
	// MemoryRead gives the cgroup's memory limit and peak use, so that a later message about running out of memory can quote them.
	MemoryRead struct {
		Limit, Peak uint64
		Detail      string // the memory use in words, as sampled shortly before it ran out; may be empty
	}
	// MemoryRunningOut says that memory is above --stop-at-memory and still growing. A MemoryRead with the figures comes first.
	MemoryRunningOut struct{}
)

// The events of a stop.
type (
	// Signal is a signal that candor has received.
	Signal struct {
		Signal syscall.Signal
		// StartupProbeFailed means that candor answered the orchestrator's last start-up probe with a failure.
		StartupProbeFailed bool
		// LivenessProbeFailed means that candor answered the orchestrator's last liveness probe with a failure.
		LivenessProbeFailed bool
		// Failure is the reason and exit code for the container, if a front end asks for the stop because of a failure.
		// A front end is a part of candor that imitates another tool, such as supervisord.
		Failure *exitcode.Ending
	}
	// PreStopEnded says that the user's --pre-stop command, which runs before the stop signal, has ended.
	PreStopEnded struct{ Run RunID }
	// StopRefused says that the server has declined to shut down, as Redis does when it cannot save.
	StopRefused struct{ Run RunID }
	// ServerReported says, during a stop, that a server has begun to shut down (ShuttingDown), or else that it has finished starting.
	ServerReported struct {
		Run          RunID
		PID          model.PID
		ShuttingDown bool
	}
)

// The requests of administrators and front ends. Each is answered by a Reply with its Ticket.
type (
	// AdminRequest is `candor hold`, `resume`, `restart` or `signal`.
	AdminRequest struct {
		Ticket  Ticket
		Verb    model.Verb
		Program string
		Signal  syscall.Signal
	}
	// AddPrograms puts programs into the start order, ahead of the one named Before, or else last.
	AddPrograms struct {
		Ticket   Ticket
		Programs []*model.Program
		Before   string
	}
	// RemovePrograms removes programs. Each must have exited, or be kept down by `candor hold`.
	RemovePrograms struct {
		Ticket Ticket
		Names  []string
	}
)

// The events about a nested candor, which is another candor further down the process tree.
type (
	// NestedPresence says that a nested candor has connected to this one, or is gone.
	NestedPresence struct{ Gone bool }
	// NestedDetached says that the nested candor was a daemon and has been shut down while the program runs on. No NestedEnding will come.
	NestedDetached struct{}
	// NestedEnding is the reason and exit code with which the nested candor exits.
	NestedEnding struct{ Ending exitcode.Ending }
	// NestedState is the state of the nested candor's database, as far as it matters to this candor.
	NestedState uint8
)

const (
	NestedServing     NestedState = iota
	NestedUnavailable             // the database is starting, stopping or between two runs, so it need not answer checks
	NestedHeld                    // an administrator keeps the database down
)
