package model

import (
	"strings"
	"syscall"
	"time"
)

// PID is a process id. As the target of a signal, its negative is a process group.
type PID int

// Mark is a number that candor gives to a child, and that the child's descendants inherit.
// It tells whose an orphan is, also after it has left its process group.
type Mark uint32

const (
	NoMark Mark = 0
	// FirstHelperMark and those above it are for exec checks and pre-stop commands. Those below are for programs.
	FirstHelperMark Mark = 1 << 31
)

// User is who a process runs as.
type User struct {
	UID, GID uint32
	Groups   []uint32
	Home     string // empty leaves HOME alone
}

// SignalSet is a set of signals, in the form that /proc gives: bit n-1 stands for signal n.
type SignalSet uint64

// SignalSetOf returns the set that holds these signals.
func SignalSetOf(signals ...syscall.Signal) (set SignalSet) {
	for _, sig := range signals {
		set |= 1 << (sig - 1)
	}
	return set
}

// Has reports whether sig is in the set.
func (s SignalSet) Has(sig syscall.Signal) bool { return sig > 0 && s&SignalSetOf(sig) != 0 }

// Process is one descendant of candor, as a survey saw it.
type Process struct {
	PID, Group               PID
	Root                     PID // the child of candor that it descends from, or itself
	Parent                   PID
	Name                     string
	StartTicks               uint64        // in the kernel's ticks; with the pid, it tells one process from any other
	Age                      time.Duration // when the machine is told, up to a tick too low; 0 if unknown
	Blocked, Ignored, Caught SignalSet
	SignalsHidden            bool // /proc does not show those, as under gVisor
	Stopped                  bool
	Dying                    bool
	Zombie                   bool
	Unsignalable             bool // candor may not signal its Root

	// Known for candor's own children, and for all if the Query asked to Identify.
	Args     []string
	ExecID   uint64 // changes with each exec; 0 if unknown
	Launcher bool   // a shell, or a tool that execs its arguments
	Pending  SignalSet

	// Mark is known for candor's own children.
	Mark Mark
	// OutputFile is the file to which its stderr or stdout is redirected, if any.
	OutputFile string
	// ReadsPipe marks a process that carries the output of another.
	ReadsPipe bool

	// Known when the Query asked for Usage.
	CPU           time.Duration
	IO            uint64
	Uninspectable bool // candor may not inspect it
}

// SnapshotQuery says what a survey has to find out.
type SnapshotQuery struct {
	Usage    bool
	Identify bool
	// SkipWorkers leaves out the children of a process that has a crowd of them, or of threads,
	// so that the survey costs the same however many connections a server has.
	SkipWorkers bool
	// Servers are listed with all their ancestors in any case. Their workers need not be identified.
	Servers []PID
	Skip    []PID // children that may be left out, with their trees
}

// Snapshot is one look at candor's descendants, parents first. Blind means that /proc
// could not be read, so only candor's own children are listed, by pid and group.
type Snapshot struct {
	Processes []Process
	NoProc    bool
	TimedOut  bool // /proc has not answered at all, so the survey is also blind and empty
}

// Getenv returns a variable's value from a list in the form of os.Environ.
func Getenv(environ []string, name string) string {
	for _, entry := range environ {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// OLD PACKAGE COMMENT, to be folded in:
// Package process holds the plain facts about processes. internal/proc reads them
// from the kernel and the state machine decides on them, so neither imports the other.
