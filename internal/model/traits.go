package model

import (
	"os"
	"syscall"
	"time"
)

// ContainerTraits are settings that have no flag. A front end sets them, to behave like the init that it replaces.
type ContainerTraits struct {
	LogOrphans       bool // warn of each reaped orphan
	AbandonLeftovers bool // exit as soon as the command has, and never repeat a stop signal
	SuspendAlong     bool // suspend candor itself after forwarding SIGTSTP, SIGTTIN or SIGTTOU
	OutliveFailures  bool // with no main program, stay up although nothing runs
	ReportToOuter    bool // if another candor is among the ancestors, send it the programs' states and endings
	Daemon           bool // this candor runs in the background, so its clean end does not end the outer one
}

// ProgramTraits are a program's settings that have no flag. A front end sets them.
type ProgramTraits struct {
	NewSession bool // start the command with setsid
	// TermGroupAtEnd sends SIGTERM to the command's process group when the command ends, and waits for nothing.
	TermGroupAtEnd bool
	// StopsBySIGKILL means that SIGKILL is the program's ordinary stop signal, and no sign of a stop that timed out.
	StopsBySIGKILL bool
	// Auxiliary means that the program only serves the others, so it does not keep a container up in which they have failed.
	Auxiliary bool
	// FollowsDaemon lets the run go on when its command has started the server in the background and exits 0.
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
