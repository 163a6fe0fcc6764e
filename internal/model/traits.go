package model

import (
	"os"
	"syscall"
	"time"
)

// ContainerTraits are settings that have no flag. They make candor behave like a tool that it stands in for, such as tini.
type ContainerTraits struct {
	LogOrphans       bool // warn of each reaped orphan
	AbandonLeftovers bool // exit with the command, without stopping other processes; never repeat a stop signal
	SuspendAlong     bool // suspend candor itself after forwarding SIGTSTP, SIGTTIN or SIGTTOU
	OutliveFailures  bool // if no program is main, stay up even after all have failed
	ReportToOuter    bool // if another candor is among the ancestors, send it the programs' states and endings
	Daemon           bool // this candor runs in the background, so its clean exit does not end a candor above it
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
	StartHeld     bool          // the program starts only when it is resumed
	MinUptime     time.Duration // the program counts as starting until it has run for this long
	// With RetryStarts, a program that ends before MinUptime is started again, up to StartRetries times in a row.
	RetryStarts  bool
	StartRetries int
	Umask        *int
	// SpawnCode replaces 126 and 127 as the exit code of a command that cannot be run.
	SpawnCode func(syscall.Errno) int
	// Streams opens the standard streams before each start, and may block. If it is nil, the program inherits candor's.
	Streams func() (stdin, stdout, stderr *os.File, err error)
}
