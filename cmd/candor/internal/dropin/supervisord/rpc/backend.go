// Package rpc implements both ends of supervisord's XML-RPC interface, as far as supervisorctl needs it to inspect,
// start, stop, signal, add and remove programs, and to read their logs.
//
// The server is [Handler], which validates each call and passes it to a [Backend]; start reading at methods.go.
// The client is [Supervisorctl], in the files named ctl*.go. The two share codec.go and faults.go.
package rpc

import (
	"context"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
)

// Backend is the supervisor that a Handler serves. It is called from many goroutines.
//
// The handler has already validated each process's name and state against Processes. An error may be or wrap a FaultCode
// (an XML-RPC error number). Any other error is reported as the code SpawnError for a start, and otherwise as Failed.
type Backend interface {
	// Processes returns a new slice of all processes, in start order.
	Processes() []ProcessInfo
	// StartProcess begins a start. Its Wait returns once the process is Running or has failed to get there.
	StartProcess(conf.ProcessID) (Wait, error)
	// StopProcess begins a stop. Its Wait returns once the process has ended.
	StopProcess(conf.ProcessID) (Wait, error)
	SignalProcess(conf.ProcessID, syscall.Signal) error
	// Shutdown begins to stop everything. It is called after the client has been answered.
	Shutdown()
	State() SupervisorState
	PID() int

	// Reread reads supervisord.conf again, and compares its process groups with the active ones. It starts and stops nothing.
	Reread() (Changes, error)
	// AddGroup activates a process group, using the group's definition from the latest reading of supervisord.conf.
	AddGroup(name string) error
	RemoveGroup(name string) error
	// Reload reads supervisord.conf again. On success the caller must call restart, which stops all programs and starts the new set.
	Reload() (restart func(), err error)

	// ActivityLog returns supervisord's own log, which `supervisorctl maintail` shows.
	ActivityLog() LogReader
	ProcessLog(conf.ProcessID, Channel) LogReader
}

// Wait blocks until a start or a stop is complete, or ctx ends. A Backend may return a nil Wait if there is nothing to wait for.
// The handler does not call a Wait if the XML-RPC client has asked for an immediate reply.
type Wait func(ctx context.Context) error

// Changes names the groups in which a configuration differs from the active one.
type Changes struct{ Added, Changed, Removed []string }

// SupervisorState is the state of supervisord itself, with its number in the protocol.
type SupervisorState int

const (
	SupervisorRunning    SupervisorState = 1
	SupervisorRestarting SupervisorState = 0
	SupervisorShutdown   SupervisorState = -1
)

func (s SupervisorState) String() string {
	return map[SupervisorState]string{SupervisorRunning: "RUNNING", SupervisorRestarting: "RESTARTING", SupervisorShutdown: "SHUTDOWN"}[s]
}

// ProcessInfo is what the XML-RPC method getProcessInfo reports about a process.
type ProcessInfo struct {
	conf.ProcessID
	State                  ProcessState
	PID                    int       // Zero unless the process is alive.
	StartedAt, StoppedAt   time.Time // The latest start and stop; zero if there has been none.
	ExitStatus             int       // The last exit code, or -1 if a signal ended the process or the code is unknown.
	SpawnError             string    // Why the start failed, in the states Backoff and Fatal.
	StdoutFile, StderrFile string
}

// ProcessState is one of supervisord's process states, with its number in the protocol.
type ProcessState int

const (
	Stopped  ProcessState = 0 // Stopped on request, or never started.
	Starting ProcessState = 10
	Running  ProcessState = 20
	Backoff  ProcessState = 30 // A start has failed, and will be retried.
	Stopping ProcessState = 40
	Exited   ProcessState = 100 // Ended by itself after it had reached Running.
	Fatal    ProcessState = 200 // A start has failed, and will not be retried.
)

func (s ProcessState) String() string {
	return map[ProcessState]string{
		Stopped: "STOPPED", Starting: "STARTING", Running: "RUNNING", Backoff: "BACKOFF",
		Stopping: "STOPPING", Exited: "EXITED", Fatal: "FATAL",
	}[s]
}

// isStarted reports whether a process runs or is about to, so that it can be stopped and cannot be started.
func (s ProcessState) isStarted() bool { return s == Starting || s == Running || s == Backoff }

// parseID parses NAME or GROUP:NAME. GROUP:* and GROUP: stand for a whole group, and give an empty Name.
func parseID(text string) conf.ProcessID {
	group, name, qualified := strings.Cut(text, ":")
	switch {
	case !qualified:
		name = group
	case name == "*":
		name = ""
	}
	return conf.ProcessID{Group: group, Name: name}
}

// matches reports whether pattern, which comes from parseID, names the process or its whole group.
func matches(pattern, process conf.ProcessID) bool {
	return pattern == process || pattern.Name == "" && pattern.Group == process.Group
}
