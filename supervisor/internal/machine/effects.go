package machine

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Effect is work that the state machine, which does no I/O, hands to the supervisor's event loop. The loop performs effects in order. This
// file has them all. A run is one start of a program, and a server is the database's own process.
type Effect interface{ effect() }

// The effects that act on processes, or begin and end background work.
type (
	// Prepare asks for the work before a start that may block, such as locking the data directory.
	Prepare struct{ Run RunID }
	// Spawn starts the program's command, its health checks and the watch on its pid file.
	Spawn struct{ Run RunID }
	// WatchExit asks for an Exited event when a process ends, even if it is not candor's child.
	WatchExit struct {
		Run      RunID
		Process  model.Process
		IsServer bool // false for a child that the server replaces only after a crash, such as Postgres's checkpointer
	}
	// ValidateDataDir asks whether a server may run on the data directory that it uses.
	ValidateDataDir struct {
		Run    RunID
		Server model.Process
	}
	// AddCheck starts one more health check for a run whose database was recognised only after the spawn.
	AddCheck struct {
		Run      RunID
		Index    int // the check's position among the program's checks
		Check    model.Check
		Database *database.Database
	}
	// EndChecks ends a run's health checks, because its stop has begun.
	EndChecks struct{ Run RunID }
	// TakeSnapshot asks for a list of candor's descendants, and for the facts in Runs. SnapshotTaken answers it.
	TakeSnapshot struct {
		model.SnapshotQuery
		Runs []RunQuery
	}
	// RunQuery is the part of TakeSnapshot that says which facts about one run are wanted.
	RunQuery struct {
		Run     RunID
		PIDFile bool // which process does the pid file name?
		Written bool // has the empty data directory gained an entry, and does it hold candor-setup-unfinished?
		Reach   bool // does the database's port listen, and on loopback or on the network?
		Fatal   bool // does the output end on a fatal error of the server's?
		// Creators are the processes that are creating a new database. The loop is to write the set-up marker file
		// (candor-setup-unfinished) in the directory that they fill.
		Creators []model.Process
	}
	// WatchServer asks, during a stop, for a ServerReported event when the server begins to shut down. If the server is still Starting, it
	// also asks for one when the server has come up.
	WatchServer struct {
		Run      RunID
		PID      model.PID
		Starting bool
	}
	// RunPreStop starts the user's --pre-stop command, which runs before the stop signal.
	RunPreStop struct{ Run RunID }
	// KillPreStop kills the --pre-stop command.
	KillPreStop struct{ Run RunID }
	// Release ends all that the loop does in the background for a run, which has ended or will not be spawned.
	Release struct{ Run RunID }
	// Send sends a signal to a process, or to a process group if To is negative.
	Send struct {
		To     model.PID
		Signal syscall.Signal
	}
	// Suspend stops candor itself, as after Ctrl-Z, until it gets SIGCONT.
	Suspend struct{}
	// Finish ends the container. It is the last effect.
	Finish struct{ Ending exitcode.Ending }
)

// The effects that report what has happened.
type (
	// Log is a line for candor's log.
	Log struct {
		Level   model.Level
		Program string
		Text    string
	}
	// Reply answers the request that has the same Ticket. If Problem and Failure are both empty, all went well.
	Reply struct {
		Ticket  Ticket
		Problem string // why the request was not carried out
		Failure string // the request was carried out, but the program's stop ended in this failure
	}
	// ProgramAdded tells the loop of a new program, before any effect that concerns it.
	ProgramAdded struct {
		ID, Position int
		Program      *model.Program
	}
	// ProgramRemoved says that no further effect will concern a program.
	ProgramRemoved struct{ ID int }
	// Started records a start of a program. First means that it is the program's first in this container.
	Started struct {
		Run   RunID
		First bool
	}
	// SetupChanged records how a set-up stands: an entry point's creation of a new database in the empty directory Dir.
	SetupChanged struct {
		Run       RunID
		State     SetupState
		Dir       string
		Written   bool // Dir has gained an entry
		HasMarker bool // Dir has the set-up marker file, which tells a later start that the set-up did not finish
	}
	// BecameReady records that a run has gone from starting to running.
	BecameReady struct{ Run RunID }
	// BecameUnready records that the run counts as starting again, because the program has started a second candor, whose
	// database `candor hold` has stopped.
	BecameUnready struct{ Run RunID }
	// StopBegan records that a stop has begun which will probably end the container.
	StopBegan struct {
		Detail    string
		Requested bool // a stop signal to candor began the stop, and not a failure that candor found
	}
	// Ended records the ending (the reason and the exit code) of a run, or of a start that was refused.
	Ended struct {
		Run                RunID
		Ending             exitcode.Ending
		StartedAt, EndedAt time.Time
		NeverReady         bool
		Death
		// Cause is set where the machine itself knows why the run failed. It outranks any cause that the loop finds in the output.
		Cause model.Cause
		// Bystander means that the program was stopped cleanly, because another program had ended.
		Bystander bool
		// Relayed means that a second candor, which the program started, decided the ending and has recorded it already.
		Relayed bool
		// Survived means that the run goes on after this crash, as when Postgres recovers from the crash of a backend. A Started follows.
		Survived bool
		// Next says in words what follows, such as a restart. It is empty if the program stays down.
		Next string
	}
)

// Death describes the exit that decided an ending, so that the loop can look for its cause. It is zero if no process ran.
type Death struct {
	// DiedAt is when the server, or the process that candor started, ended with Status. The run's other processes may have ended much later.
	DiedAt time.Time
	Status exitcode.Status
	// Reset says that the server did not end: it dropped every session and recovered, as Postgres does when one of its processes crashes.
	Reset bool
	// StopTook is how long the program took to stop, if it was asked to.
	StopTook time.Duration
}

// SetupState is how far the creation of a new database has come, as candor's history records it.
type SetupState string

const (
	SetupBegun      SetupState = "begun"
	SetupFinished   SetupState = "finished"
	SetupUnfinished SetupState = "unfinished" // the run has ended, and left the data half made
	SetupUntouched  SetupState = "untouched"  // the directory is still empty, or empty again
)

func (Prepare) effect()         {}
func (Spawn) effect()           {}
func (WatchExit) effect()       {}
func (ValidateDataDir) effect() {}
func (AddCheck) effect()        {}
func (EndChecks) effect()       {}
func (TakeSnapshot) effect()    {}
func (WatchServer) effect()     {}
func (RunPreStop) effect()      {}
func (KillPreStop) effect()     {}
func (Release) effect()         {}
func (Send) effect()            {}
func (Suspend) effect()         {}
func (Finish) effect()          {}
func (Log) effect()             {}
func (Reply) effect()           {}
func (ProgramAdded) effect()    {}
func (ProgramRemoved) effect()  {}
func (Started) effect()         {}
func (SetupChanged) effect()    {}
func (BecameReady) effect()     {}
func (BecameUnready) effect()   {}
func (StopBegan) effect()       {}
func (Ended) effect()           {}
