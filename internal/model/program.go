package model

import (
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
)

// Program is a command that candor supervises, and how to treat it. Its server is the database's own process, such as postgres, which
// the command may be, exec or start as a child. A run lasts from one start of the command until the program ends.
type Program struct {
	Name   string
	Preset string // the known database whose built-in settings apply, such as "postgres", or empty
	// UnsetByUser is for a program with no Preset whose command, such as a script, later execs a known database's server. candor then
	// applies that database's built-in values, but only to the settings listed here.
	UnsetByUser UnsetByUser
	Command     []string
	Main        bool     // its end ends the container
	After       []string // the programs that it waits for before it starts
	Env         []string // added to candor's own
	User        *User
	Dir         string // the working directory

	Exit     exitcode.Policy
	ExitZero ExitZero
	// OOMCodesOnceReady makes the exit codes in Exit.OOM mean "out of memory" only after the run has passed its readiness checks. It is
	// set if the codes come from the Preset, as the same codes mean other errors when a one-off tool or a failing start exits with them.
	OOMCodesOnceReady bool

	Restart Restart
	Stop    Stop

	SignalGroup bool                              // signal the command's whole process group
	SignalMap   map[syscall.Signal]syscall.Signal // rewrites a received signal; 0 drops it

	Checks          []Check
	CheckInterval   time.Duration
	CheckTimeout    time.Duration
	CheckFailures   int           // how many failures in a row of one check make the readiness or liveness probe fail
	StartTimeout    time.Duration // for becoming ready
	StallTimeout    time.Duration // how long a start may go with no CPU use and no I/O
	ExitOnUnhealthy bool          // end the program when it fails liveness

	Server   Server
	PIDFile  string // a file in which the server writes its pid
	HoldFile string // the program is not started while this file exists
	Data     DataGuard

	WatchOutput Watch
	ServerLog   string // the server's log file, or a glob for it; candor reads its last lines to explain a failure

	Traits    ProgramTraits
	Effective EffectiveSettings
}

// Server says how to recognise the database's own process among a program's, and what follows its crash.
type Server struct {
	Names []string // the process names that the server may have
	InJVM bool     // the server runs in a JVM, as the helpers of its start script may
	// MayBeScript lets a script whose name is in Names count as the server. It is off if Names comes from a preset, since a script
	// called redis-server probably only starts the real redis-server.
	MayBeScript bool
	// ToolOptions, such as --version, make the server's binary do some job and exit, instead of serving.
	ToolOptions []string
	// CompanionOptions, such as Redis's --sentinel, mark a process that runs the server's binary in a supporting role. A process with
	// such an option counts as the server only if the program has no other server.
	CompanionOptions []string
	// Canary is a word in the process title of a child that the server replaces only when it recovers
	// from a crash, such as Postgres's checkpointer. A new pid for that child shows a crash that the server survived.
	Canary string
	// Watchdog is the kernel's name for a process that began as the server, and has become a wrapper of the real one, as in ClickHouse.
	Watchdog string
	// HangsIfStoppedEarly means that the server can hang if it gets its stop signal while it is still starting. candor then delays that
	// signal until the server answers a check, or has run for EarlyStopWait.
	HangsIfStoppedEarly bool
	OnCrash             Reaction
	// RestartCode is the exit code with which the server asks the script that started it for a restart, or 0.
	RestartCode int
}

// Reaction says what candor does if a process crashes or is OOM-killed but the command runs on, as a script that started the server may.
type Reaction string

const (
	ReactAuto   Reaction = "auto"   // end the container, unless the server was unharmed or is known to recover
	ReactReport Reaction = "report" // report it, and keep running
	ReactExit   Reaction = "exit"   // end the container
)

// UnsetByUser says which of --stop-signal, --ready and --live the user has left at their defaults.
type UnsetByUser struct{ StopSignal, Ready, Live bool }

// EarlyStopWait is the server's age at which a stop no longer waits for it to come up (see HangsIfStoppedEarly).
// There must be a limit, as a server with no port that logs to a file never shows that it is up.
const EarlyStopWait = time.Minute

// ExitZero says whether exit code 0 counts as a failure when nobody asked the program to stop.
type ExitZero string

const (
	// ExitZeroAuto counts exit code 0 as a failure if the program had passed a readiness check, and so was serving, and candor has no
	// terminal. A script that starts a server only for a job, and then shuts it down, is exempt.
	ExitZeroAuto ExitZero = "auto"
	ExitZeroFail ExitZero = "fail"
	ExitZeroPass ExitZero = "pass"
)

// Watch says whether a program's output passes through candor, which then looks in it for the cause of a failure.
type Watch string

const (
	WatchAuto Watch = "auto" // on if the program has a Preset and candor has no terminal, and whenever Config.QuoteTail is set
	WatchOn   Watch = "on"
	WatchOff  Watch = "off"
)

// RestartMode says which endings lead to a restart within the same container.
type RestartMode string

const (
	Never     RestartMode = "never"
	OnFailure RestartMode = "on-failure"
	Always    RestartMode = "always"
)

// Unlimited, as Restart.Max, allows any number of restarts.
const Unlimited = -1

// Restart is the policy for restarts within the same container.
type Restart struct {
	Mode                RestartMode
	On, NotOn           exitcode.List // the exit codes, signals and reasons after which a restart is allowed, and is ruled out
	Max                 int           // the most restarts allowed within any span of length Window
	Window              time.Duration
	Backoff, BackoffMax time.Duration // the wait before a restart, which doubles each time up to BackoffMax
	// AfterCleanExit restarts a program that exits 0 after it was ready, and does not count that towards Max.
	AfterCleanExit bool
}

// Stop says how a program is stopped.
type Stop struct {
	Steps []StopStep // if empty, the program gets the signal that candor received
	// Repeatable means that the server is known to come to no harm from getting the first step's signal twice.
	Repeatable bool
	// MayBeRefused means that the server ignores its stop signal while it cannot save, as Redis does, and has to be sent it again.
	MayBeRefused bool
	// MayBeLost means that the server can miss its stop signal while it starts, as RabbitMQ does, and has to be sent it again.
	MayBeLost bool
	// StepsFromPreset means that Steps came from the preset and not from the user. If the user's --signal-map rewrites the signal that
	// asked for the stop, as TERM=QUIT does, the program then gets the rewritten signal instead of Steps.
	StepsFromPreset bool
	Timeout         time.Duration // until SIGKILL; 0 is none
	PreStop         []string      // a command that runs before the first step
	// PreStopFromPreset means that the user did not choose PreStop, so it is skipped if this container runs no server.
	// Otherwise a sidecar's `nodetool drain` would drain the Cassandra in another container of the pod.
	PreStopFromPreset bool
	PreStopTimeout    time.Duration
	LeftoverTimeout   time.Duration // until SIGKILL, for processes that outlive the server or the command
}

// StopStep is a signal, and how long to wait before the next step.
type StopStep struct {
	Signal syscall.Signal
	Wait   time.Duration
}

// DataGuard holds the settings that protect a data directory against loss, a second server, and an unfinished
// set-up (an entry point's creation of a new database).
type DataGuard struct {
	Dir string // as --data-dir names it
	// WatchServerDir applies if Dir is "": candor then finds out which data directory the known database uses, and guards that one.
	WatchServerDir bool
	// LockServerDir lets candor do more than watch the directory that WatchServerDir finds: lock it against a second container, keep a
	// marker file in it while a set-up is unfinished, and refuse to start the program if the directory is unfit.
	LockServerDir bool
	LockTimeout   time.Duration // how long to wait for another container to unlock the directory
	ExitOnLoss    bool          // end the program if the directory is deleted, emptied, replaced or made read-only
	RequireSetup  bool          // refuse a directory whose set-up did not finish
	// RequireData refuses to start on a directory that once had data and is now empty. AcceptEmptied (--require-data=false) always
	// starts on it. With neither, such a directory is refused only if candor has earlier seen a set-up create a database in it.
	RequireData, AcceptEmptied bool
	RequireMount               bool          // refuse a directory that is not on a mounted volume
	RequireFiles               []string      // refuse a directory that lacks one of these
	DiskTimeout                time.Duration // fail liveness if a write and fsync there takes longer
}

// HasReadyChecks reports whether the program has a readiness check, apart from the one on its data directory.
func (p *Program) HasReadyChecks() bool {
	return slices.ContainsFunc(p.Checks, func(c Check) bool { return c.Ready && c.Kind != DataCheck })
}

// Path resolves a path as the program would, from its working directory.
func (p *Program) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir, path)
}
