// Package exitcode decides why a program ended, which code the container exits
// with, and how to tell the person on call. It does no I/O, so any supervisor can use it:
// gather the [Facts] of an ending, and pass them to [Policy.Decide].
package exitcode

import "syscall"

// Reason is the one word for why a program ended.
type Reason string

// The reasons. docs/reference/endings.md defines each.
const (
	Stopped        Reason = "stopped"
	Completed      Reason = "completed"
	UnexpectedExit Reason = "unexpected-exit"
	Failed         Reason = "failed"
	Signaled       Reason = "signaled"
	OOM            Reason = "oom"
	StopTimeout    Reason = "stop-timeout"
	SpawnFailed    Reason = "spawn-failed"
	Unhealthy      Reason = "unhealthy"
	NeverReady     Reason = "never-ready"
	DataDir        Reason = "data-dir"
	Unreported     Reason = "unreported"
)

// Reasons lists every reason.
func Reasons() []Reason {
	return []Reason{
		Stopped, Completed, UnexpectedExit, Failed, Signaled, OOM,
		StopTimeout, SpawnFailed, Unhealthy, NeverReady, DataDir, Unreported,
	}
}

// Failure reports whether r is anything but a success.
func (r Reason) Failure() bool { return r != Stopped && r != Completed }

// Status is how a process ended: by a signal if Signal is set, else with Code.
type Status struct {
	Code   int
	Signal syscall.Signal
	// Unknown means that the process is gone and its status went to another parent.
	Unknown bool
	// CoreDumped means that the kernel wrote a core file, or handed one to its helper.
	CoreDumped bool
}

// Shutdown is what a database's own evidence shows of an end whose [Status] is unknown.
type Shutdown uint8

// The evidence is the server's last log line, its control file, or a pid file that it removes.
const (
	ShutdownUnknown Shutdown = iota // there is none
	ShutdownClean                   // counts as exit code 0
	ShutdownFailed                  // counts as a failure, also in a requested stop
)

const signalBase = 128

// shellCode is the status as a shell reports it.
func (s Status) shellCode() int {
	if s.Signal != 0 {
		return signalBase + int(s.Signal)
	}
	return s.Code
}

// Same reports whether a shell would give both statuses as the same code.
func (s Status) Same(other Status) bool {
	return s.Unknown == other.Unknown && s.shellCode() == other.shellCode()
}

// By reports whether the process died of sig, or said so with its exit code.
func (s Status) By(sig syscall.Signal) bool {
	return !s.Unknown && s.shellCode() == signalBase+int(sig)
}
