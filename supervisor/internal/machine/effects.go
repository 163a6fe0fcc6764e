package machine

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Effect is work for the driver, to be done in order. This file has them all.
type Effect interface{ effect() }

// The effects that act on processes, or begin and end background work.
type (
	// Prepare asks for the work before a start that may block, such as locking the data directory.
	Prepare struct{ Run RunID }
	// Spawn starts the command, its checks and the watch on its pid file.
	Spawn struct{ Run RunID }
	// WatchExit asks for an Exited event when a process ends, even if it is not candor's child.
	WatchExit struct {
		Run      RunID
		Process  model.Process
		IsServer bool // false for the server's canary, the child whose replacement shows a crash
	}
	// ValidateDataDir asks whether a server may run on the data directory that it uses.
	ValidateDataDir struct {
		Run    RunID
		Server model.Process
	}
	// AddCheck begins a further check of a run.
	AddCheck struct {
		Run      RunID
		Index    int
		Check    model.Check
		Database *database.Database
	}
	// EndChecks ends a run's checks.
	EndChecks struct{ Run RunID }
	// TakeSnapshot asks for a list of candor's descendants, and for what some runs need to know besides.
	TakeSnapshot struct {
		model.SnapshotQuery
		Runs []RunQuery
	}
	// RunQuery is the part of TakeSnapshot that says which facts about one run are wanted.
	RunQuery struct {
		Run                            RunID
		PIDFile, Written, Reach, Fatal bool
		Creators                       []model.Process // the processes that are creating a new database, whose directory is to be marked
	}
	// WatchServer asks, during a stop, to be told when the server begins to shut down, and when one that is Starting answers.
	WatchServer struct {
		Run      RunID
		PID      model.PID
		Starting bool
	}
	// RunPreStop starts the pre-stop command.
	RunPreStop struct{ Run RunID }
	// KillPreStop kills the pre-stop command.
	KillPreStop struct{ Run RunID }
	// Release ends all background work for a run.
	Release struct{ Run RunID }
	// Send sends a signal to a process, or to a process group if To is negative.
	Send struct {
		To     model.PID
		Signal syscall.Signal
	}
	// Suspend stops candor itself, until someone continues it.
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
	// Reply answers the request that has the same Ticket. With neither text, all went well.
	Reply struct {
		Ticket  Ticket
		Problem string // why the request was not carried out
		Failure string // the request was carried out, but the program's stop ended in this failure
	}
	// ProgramAdded tells the driver of a new program, before any effect that concerns it.
	ProgramAdded struct {
		ID, Position int
		Program      *model.Program
	}
	// ProgramRemoved says that no further effect will concern a program.
	ProgramRemoved struct{ ID int }
	// Started records a start, the program's first in this container or a later one.
	Started struct {
		Run   RunID
		First bool
	}
	// SetupChanged records how the set-up of a new database stands.
	SetupChanged struct {
		Run     RunID
		State   SetupState
		Dir     string
		Written bool // Dir has gained an entry
		Marked  bool // Dir has the mark of an unfinished set-up
	}
	// BecameReady records that a run has gone from starting to running.
	BecameReady struct{ Run RunID }
	// BecameUnready records that a nested candor holds the database, so the run counts as starting again.
	BecameUnready struct{ Run RunID }
	// Stopping records that a stop has begun which will probably end the container.
	Stopping struct {
		Detail    string
		Requested bool
	}
	// Ended records an ending.
	Ended struct {
		Run                RunID
		Ending             exitcode.Ending
		StartedAt, EndedAt time.Time
		NeverReady         bool
		Death
		// Cause is set where the machine itself knows one. It outranks what the output suggests.
		Cause model.Cause
		// Bystander means that the program was stopped cleanly, because another program had ended.
		Bystander bool
		// Relayed means that the ending is a nested candor's, which has recorded it already.
		Relayed bool
		// Survived means that this was a crash within a run that goes on. A Started follows.
		Survived bool
		// Next says in words what follows, such as a restart. It is empty if the program stays down.
		Next string
	}
)

// Death describes the exit that decided an ending, so that the driver can look for its cause. It is zero if no process ran.
type Death struct {
	// DiedAt is when the server or the command ended with Status, which may be long before its last leftover did.
	DiedAt time.Time
	Status exitcode.Status
	// StopTook is how long the program took to stop, if it was asked to.
	StopTook time.Duration
}

// SetupState is what the history has to know of a set-up.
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
func (Stopping) effect()        {}
func (Ended) effect()           {}
