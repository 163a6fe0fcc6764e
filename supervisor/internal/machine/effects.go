package machine

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// Effect is work for the driver, to be done in order.
type Effect interface{ effect() }

type (
	// Prepare asks for all that precedes a start and may block.
	Prepare struct{ Run RunID }
	// Spawn starts the process, its checks and the watch on its pid file.
	Spawn struct{ Run RunID }
	// Follow asks for an Exited when a process ends that need not be candor's child.
	Follow struct {
		Run      RunID
		Process  model.Process
		IsServer bool // else it is the server's canary
	}
	// EndChecks ends a run's checks.
	EndChecks struct{ Run RunID }
	// WatchServer asks, during a stop, for a ServerSaid when the server begins to shut down, and when one that is Starting answers.
	WatchServer struct {
		Run      RunID
		PID      model.PID
		Starting bool
	}
	// RunHook starts the pre-stop command.
	RunHook struct{ Run RunID }
	// KillHook ends it.
	KillHook struct{ Run RunID }
	// Release ends all background work for a run.
	Release struct{ Run RunID }

	// Send sends a signal.
	Send struct {
		To     model.PID
		Signal syscall.Signal
	}
	// Suspend stops candor itself, until someone continues it.
	Suspend struct{}

	// Log is a line for the person on call.
	Log struct {
		Level   model.Level
		Program string
		Text    string
	}
	// Reply answers an AdminCommand. With neither text, all went well.
	Reply struct {
		Ticket  Ticket
		Problem string // why it was not carried out
		Failure string // it was carried out, but the program's stop had this failure as its ending
	}

	// Started records a start, the program's first in this container or a later one.
	Started struct {
		Run   RunID
		First bool
	}
	// BecameReady records that a run has become ready, from the state starting.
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
		// Bystander means that it was stopped cleanly, because another program had ended.
		Bystander bool
		// Relayed means that the candor which reached this verdict has recorded it.
		Relayed bool
		// Survived means that this was a crash within a run that goes on. A Started follows.
		Survived bool
		// Next is what follows, in words. It is empty if the program stays down.
		Next string
	}
	// Finish ends the container. It is the last effect.
	Finish struct{ Ending exitcode.Ending }
)

// Death is what the driver needs in order to look for an ending's cause. It is zero if no process ran.
type Death struct {
	// DiedAt is when the server or the command ended with Status, which may be long before its last leftover did.
	DiedAt time.Time
	Status exitcode.Status
	// StopTook is how long it took to stop, if it was asked to.
	StopTook time.Duration
}

func (Prepare) effect()       {}
func (Spawn) effect()         {}
func (Follow) effect()        {}
func (EndChecks) effect()     {}
func (WatchServer) effect()   {}
func (RunHook) effect()       {}
func (KillHook) effect()      {}
func (Release) effect()       {}
func (Send) effect()          {}
func (Suspend) effect()       {}
func (TakeSnapshot) effect()  {}
func (Log) effect()           {}
func (Reply) effect()         {}
func (Started) effect()       {}
func (BecameReady) effect()   {}
func (BecameUnready) effect() {}
func (Stopping) effect()      {}
func (Ended) effect()         {}
func (Finish) effect()        {}
