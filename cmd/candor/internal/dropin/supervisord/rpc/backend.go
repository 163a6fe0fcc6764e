// Package rpc serves the part of supervisord's XML-RPC interface that
// supervisorctl needs to look at, start, stop, signal, add and remove programs, and to read their logs.
package rpc

import (
	"context"
	"errors"
	"strings"
	"syscall"
	"time"
)

// APIVersion is the version of the interface, which supervisorctl insists on.
const APIVersion = "3.0"

// Backend is the supervisor behind the handler. It is called from many goroutines.
//
// The handler has already checked names and states against Processes. An error
// may be or wrap a Code; any other is SpawnError for a start, and else Failed.
type Backend interface {
	// Processes returns a snapshot in start order. The handler does not change it.
	Processes() []Process
	// Start begins a start. Its Wait returns once the process is Running or has failed to get there.
	Start(ID) (Wait, error)
	// Stop begins a stop. Its Wait returns once the process is gone.
	Stop(ID) (Wait, error)
	Signal(ID, syscall.Signal) error
	// Shutdown begins to stop everything. The client has been answered by then.
	Shutdown()
	State() ServerState
	PID() int

	// Reread reads the configuration again, and compares it with the active groups. It changes no program.
	Reread() (Changes, error)
	// AddGroup activates a group of the configuration that was read last.
	AddGroup(name string) error
	RemoveGroup(name string) error
	// Reload reads the configuration again. Unless it fails, restart must be called, and replaces every program.
	Reload() (restart func(), err error)

	MainLog() Log
	ProcessLog(ID, Channel) Log
}

// ServerState is the state of supervisord itself.
type ServerState int

// The states, by their numbers in the protocol.
const (
	ServerRunning    ServerState = 1
	ServerRestarting ServerState = 0
	ServerShutdown   ServerState = -1
)

func (s ServerState) String() string {
	return map[ServerState]string{ServerRunning: "RUNNING", ServerRestarting: "RESTARTING", ServerShutdown: "SHUTDOWN"}[s]
}

// Changes names the groups in which a configuration differs from what is active.
type Changes struct{ Added, Changed, Removed []string }

// Wait blocks until an action is complete or ctx ends. It may be nil, and it
// is not called for a client that does not want to wait.
type Wait func(ctx context.Context) error

// ID names a process.
type ID struct{ Group, Name string }

// ParseID reads NAME or GROUP:NAME. For GROUP:* and GROUP: the name is empty.
func ParseID(text string) ID {
	group, name, qualified := strings.Cut(text, ":")
	switch {
	case !qualified:
		name = group
	case name == "*":
		name = ""
	}
	return ID{group, name}
}

func (id ID) String() string {
	if id.Group == id.Name {
		return id.Name
	}
	return id.Group + ":" + id.Name
}

// Process is what clients are told about a process.
type Process struct {
	ID
	State                  State
	PID                    int       // 0 when there is none
	StartedAt, StoppedAt   time.Time // the latest; zero for never
	ExitStatus             int
	SpawnError             string // shown in Backoff and Fatal
	StdoutFile, StderrFile string
}

// State is one of supervisord's process states.
type State int

// The states, by their numbers in the protocol.
const (
	Stopped  State = 0
	Starting State = 10
	Running  State = 20
	Backoff  State = 30
	Stopping State = 40
	Exited   State = 100
	Fatal    State = 200
)

func (s State) String() string {
	switch s {
	case Stopped:
		return "STOPPED"
	case Starting:
		return "STARTING"
	case Running:
		return "RUNNING"
	case Backoff:
		return "BACKOFF"
	case Stopping:
		return "STOPPING"
	case Exited:
		return "EXITED"
	case Fatal:
		return "FATAL"
	}
	return "UNKNOWN"
}

// Started reports whether the process runs or is on its way there.
func (s State) Started() bool { return s == Starting || s == Running || s == Backoff }

// Code is one of supervisord's fault codes.
type Code int

// The codes, by their numbers in the protocol.
const (
	UnknownMethod       Code = 1
	IncorrectParameters Code = 2
	BadArguments        Code = 3
	ShutdownState       Code = 6
	BadName             Code = 10
	BadSignal           Code = 11
	NoFile              Code = 20
	NotExecutable       Code = 21
	Failed              Code = 30
	AbnormalTermination Code = 40
	SpawnError          Code = 50
	AlreadyStarted      Code = 60
	NotRunning          Code = 70
	Success             Code = 80
	AlreadyAdded        Code = 90
	StillRunning        Code = 91
	CantReread          Code = 92
)

func (c Code) Error() string {
	return map[Code]string{
		UnknownMethod: "UNKNOWN_METHOD", IncorrectParameters: "INCORRECT_PARAMETERS", ShutdownState: "SHUTDOWN_STATE",
		BadName: "BAD_NAME", BadSignal: "BAD_SIGNAL", NoFile: "NO_FILE", NotExecutable: "NOT_EXECUTABLE", Failed: "FAILED",
		AbnormalTermination: "ABNORMAL_TERMINATION", SpawnError: "SPAWN_ERROR", AlreadyStarted: "ALREADY_STARTED",
		NotRunning: "NOT_RUNNING", Success: "SUCCESS", BadArguments: "BAD_ARGUMENTS",
		AlreadyAdded: "ALREADY_ADDED", StillRunning: "STILL_RUNNING", CantReread: "CANT_REREAD",
	}[c]
}

// Fault is a server's refusal of a call.
type Fault struct {
	Code Code
	Text string
}

func (f *Fault) Error() string { return f.Text }

func (c Code) fault(detail string) *Fault { return &Fault{c, c.Error() + ": " + detail} }

// faultOf words a backend's error about a name. One without a Code gets the fallback.
func faultOf(err error, name string, fallback Code) *Fault {
	if err == nil {
		return nil
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code.fault(name)
	}
	return fallback.fault(name + ": " + err.Error())
}
