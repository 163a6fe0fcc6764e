// Package exitcode decides why a program ended, which code the container exits
// with, and how to tell the person on call. It does no I/O, so any supervisor can use it:
// gather the [Facts] of an ending, and pass them to [Policy.Decide].
package exitcode

import "syscall"

// Reason is the one word for why a program ended.
type Reason string

// The reasons. docs/reference/endings.md defines each.
const (
	Stopped        Reason = "stopped"         // the program was asked to stop, and did so cleanly
	Completed      Reason = "completed"       // the program finished successfully, and was not expected to keep running
	UnexpectedExit Reason = "unexpected-exit" // a server exited with success, although nobody asked it to
	Failed         Reason = "failed"
	Signaled       Reason = "signaled"
	OOM            Reason = "oom"
	StopTimeout    Reason = "stop-timeout"
	SpawnFailed    Reason = "spawn-failed"
	Unhealthy      Reason = "unhealthy"
	NeverReady     Reason = "never-ready"
	DataDir        Reason = "data-dir"   // candor refused to start on the data directory, or the data was lost
	Unreported     Reason = "unreported" // candor itself was killed, and noticed that at its next start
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
	// Unknown means that the process is gone, but its exit status could not be read because another process, its parent, reaped it.
	Unknown bool
	// CoreDumped means that the kernel wrote a core file, or piped one to the program in core_pattern.
	CoreDumped bool
}

// Shutdown says whether a database shut down cleanly, for when its exit [Status] is unknown.
type Shutdown uint8

// A Shutdown is read from the server's last log line, its control file, or whether it has removed its pid file.
const (
	ShutdownUnknown Shutdown = iota // neither the log, the control file nor the pid file shows how the server ended
	ShutdownClean                   // counts as exit code 0
	ShutdownFailed                  // counts as a failure, also in a requested stop
)

const shellSignalBase = 128 // a shell reports a death by signal n as exit code 128+n

// shellCode is the status as a shell reports it.
func (s Status) shellCode() int {
	if s.Signal != 0 {
		return shellSignalBase + int(s.Signal)
	}
	return s.Code
}

// SameShellCode reports whether a shell would give both statuses as the same code.
func (s Status) SameShellCode(other Status) bool {
	return s.Unknown == other.Unknown && s.shellCode() == other.shellCode()
}

// EndedBy reports whether the process died of sig, or said so with its exit code.
func (s Status) EndedBy(sig syscall.Signal) bool {
	return !s.Unknown && s.shellCode() == shellSignalBase+int(sig)
}
