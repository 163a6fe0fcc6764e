package model

import (
	"os"
	"syscall"
	"time"
)

// ContainerTraits are settings that have no flag. They make candor behave like a tool that it replaces, such as tini or supervisord.
type ContainerTraits struct {
	LogOrphans bool // warn of each reaped orphan
	// AbandonLeftovers makes candor act as a plain init does: it exits as soon as the command that it started exits, without stopping
	// the processes that remain, and it never sends a stop signal a second time.
	AbandonLeftovers bool
	SuspendAlong     bool // suspend candor itself after forwarding SIGTSTP, SIGTTIN or SIGTTOU
	OutliveFailures  bool // stay up even after all programs have failed, unless one has Program.Main set
	ReportToOuter    bool // if this candor descends from another, tell the outer one each program's state and how it ended
	Daemon           bool // this candor runs in the background, so its clean exit does not end the outer candor
}

// ProgramTraits are a program's settings that have no flag. Like ContainerTraits, they serve to imitate another tool.
type ProgramTraits struct {
	NewSession bool // start the command with setsid
	// TermGroupAtEnd sends SIGTERM to the command's process group when the command ends, and waits for nothing.
	TermGroupAtEnd bool
	// StopsBySIGKILL means that SIGKILL is the program's ordinary stop signal, and no sign of a stop that timed out.
	StopsBySIGKILL bool
	// Auxiliary means that the program only serves the others. If they have all failed, it does not keep the container up.
	Auxiliary bool
	// FollowsDaemon has the program count as still running when its command has started the server in the background and exits 0.
	FollowsDaemon bool
	StartHeld     bool          // the program does not start until it is asked to, as by `candor resume`
	MinUptime     time.Duration // the program counts as starting until it has run for this long
	// With RetryStarts, a program that ends before MinUptime is started again, up to StartRetries times in a row.
	RetryStarts  bool
	StartRetries int
	Umask        *int
	// SpawnCode, if not nil, gives the exit code for a command whose exec failed, instead of the usual 127 (not found) or 126 (not
	// runnable).
	SpawnCode func(syscall.Errno) int
	// Streams opens the standard streams before each start, and may block. If it is nil, the program inherits candor's.
	Streams func() (stdin, stdout, stderr *os.File, err error)
}
