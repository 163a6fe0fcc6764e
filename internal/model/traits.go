package model

import (
	"os"
	"syscall"
	"time"
)

// ContainerTraits has no flag. A drop-in mode sets it, to behave like the tool that it replaces.
type ContainerTraits struct {
	LogOrphans       bool // warn of each reaped orphan
	AbandonLeftovers bool // end with the main process, and never repeat a stop signal
	SuspendAlong     bool // stop candor itself after forwarding a job-control stop
	OutliveFailures  bool // with no main program, stay up although nothing runs
	ReportToOuter    bool // hand states and the verdict to a candor among the ancestors
	Daemon           bool // only a failure of this candor ends that outer one
}

// ProgramTraits is the same for one program.
type ProgramTraits struct {
	NewSession bool
	// TermGroupAtEnd forwards a TERM to the command's process group when the command ends, and waits for nothing.
	TermGroupAtEnd bool
	// StopsBySIGKILL means that KILL is its ordinary stop signal, and no sign of a stop that timed out.
	StopsBySIGKILL bool
	// Auxiliary means that it only serves the others, so it does not keep a container up in which they have failed.
	Auxiliary bool
	// FollowsDaemon lets the run go on when its command has started the server in the background and exits 0.
	FollowsDaemon bool
	StartHeld     bool
	MinUptime     time.Duration // before which the program counts as starting
	// With RetryStarts, an ending before MinUptime is tried again, StartRetries times in a row.
	RetryStarts  bool
	StartRetries int
	Umask        *int
	// SpawnCode replaces 126 and 127 as the exit code of a command that cannot be run.
	SpawnCode func(syscall.Errno) int
	// Streams opens the standard streams, off the loop, before each start. Nil inherits candor's.
	Streams func() (stdin, stdout, stderr *os.File, err error)
}
