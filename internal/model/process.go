package model

import (
	"strings"
	"syscall"
	"time"
)

// PID is a process id. As the target of a signal, its negative is a process group.
type PID int

// OwnerTag is a number that candor gives to a child, and that the child's descendants inherit.
// This owner tag shows which program an orphan belongs to, also after the orphan has left its process group.
type OwnerTag uint32

const (
	NoOwnerTag OwnerTag = 0
	// FirstHelperTag and higher tags are for short-lived commands that candor runs: health checks, and the command that runs before a
	// stop. Lower tags are for the programs that candor supervises.
	FirstHelperTag OwnerTag = 1 << 31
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

// Process is one descendant of candor, as /proc showed it.
type Process struct {
	PID, Group               PID
	Root                     PID // the child of candor that it descends from, or itself
	Parent                   PID
	Name                     string
	StartTicks               uint64        // the start time in clock ticks since boot; with the pid, it is unique
	Age                      time.Duration // up to one clock tick too low, and 0 if unknown
	Blocked, Ignored, Caught SignalSet
	SignalsHidden            bool // /proc does not show Blocked, Ignored and Caught, as under gVisor
	Stopped                  bool // by a signal such as SIGSTOP
	Dying                    bool // it has begun to exit, and is no zombie yet
	Zombie                   bool
	Unsignalable             bool // candor lacks the permission to signal its Root

	// Args, ExecID, ShellOrExecTool and Pending are known for candor's own children, and for others only with SnapshotQuery.Identify.
	Args            []string
	ExecID          uint64    // changes with each exec; 0 if unknown
	ShellOrExecTool bool      // a shell, or a tool such as gosu or env that execs its arguments
	Pending         SignalSet // signals sent to the process and not yet delivered

	OwnerTag OwnerTag // known only for candor's own children
	// OutputFile is the file to which its stderr or stdout is redirected, if any.
	OutputFile string
	// ReadsPipe is set for a process that passes on another's output, such as tee in `server | tee log`.
	ReadsPipe bool

	// CPU, IO and IOUnreadable are known if SnapshotQuery.Usage was set.
	CPU          time.Duration
	IO           uint64 // bytes read from storage, and written anywhere
	IOUnreadable bool   // candor lacks the permission to read its IO
}

// SnapshotQuery says what a snapshot has to include.
type SnapshotQuery struct {
	Usage    bool // CPU time and I/O
	Identify bool // arguments and pending signals
	// SkipWorkers leaves out the children of a process that has very many children or threads,
	// so that the snapshot costs the same however many connections a server has.
	SkipWorkers bool
	// Servers are the known database processes, such as Postgres's postmaster. They and their ancestors are listed even with
	// SkipWorkers. Identify does not apply to their children.
	Servers []PID
	Skip    []PID // children of candor that the caller has no interest in; they and their descendants may be left out
}

// Snapshot is one reading of candor's descendants from /proc, parents first.
type Snapshot struct {
	Processes []Process
	NoProc    bool // /proc could not be read, so only candor's own children are listed, by pid and group
	TimedOut  bool // reading /proc hung, so NoProc is set too and nothing is listed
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
