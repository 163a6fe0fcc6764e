package model

import (
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
)

// Program is one command and how to treat it.
type Program struct {
	Name   string
	Preset string // the name of its database in package database, or empty
	// UnsetByUser is what candor may still fill in, if a command with no preset later execs a known server.
	UnsetByUser UnsetByUser
	Command     []string
	Main        bool     // its end ends the container
	After       []string // the programs that it waits for before it starts
	Env         []string // added to candor's own
	User        *User
	Dir         string // the working directory

	Exit     exitcode.Policy
	ExitZero ExitZero
	// OOMCodesOnceReady applies Exit.OOM only to a run that has been ready. It is set for a preset's
	// exit codes, which mean other things when a one-off command or a failing start gives them.
	OOMCodesOnceReady bool

	Restart Restart
	Stop    Stop

	SignalGroup bool                              // signal the command's whole process group
	SignalMap   map[syscall.Signal]syscall.Signal // rewrites a received signal; 0 drops it

	Checks          []Check
	CheckInterval   time.Duration
	CheckTimeout    time.Duration
	CheckFailures   int           // how many in a row fail a probe
	StartTimeout    time.Duration // for becoming ready
	StallTimeout    time.Duration // for a start that uses no CPU and does no I/O
	ExitOnUnhealthy bool

	Server   Server
	PIDFile  string
	HoldFile string // the program is not started while this file exists
	Data     DataGuard

	WatchOutput Watch
	ServerLog   string // a file or a glob

	Traits    ProgramTraits
	Effective EffectiveSettings
}

// Server says how to recognise the database's own process among a program's, and what follows its crash.
type Server struct {
	Names []string
	// MayBeScript lets a script match Names. It is off for a preset's names, since a script called redis-server is more likely a wrapper.
	MayBeScript bool
	// ToolOptions, such as --version, make the server's binary do some job and exit, instead of serving.
	ToolOptions []string
	// CompanionOptions, such as Redis's --sentinel, mark a process that is the server only if no other server runs beside it.
	CompanionOptions []string
	// Canary is a word in the process title of a child that the server replaces only when it recovers
	// from a crash, such as Postgres's checkpointer. A new pid for that child shows a crash that the server survived.
	Canary string
	// HangsIfStoppedEarly means that a stop signal during start-up can hang the server. A stop then waits until it answers, or for EarlyStopWait.
	HangsIfStoppedEarly bool
	OnCrash             Reaction
	// RestartCode is the exit code with which the server asks its wrapper for a restart, or 0.
	RestartCode int
}

// Reaction says what follows a crash or an OOM kill that the container could outlive.
type Reaction string

const (
	ReactAuto   Reaction = "auto"
	ReactReport Reaction = "report"
	ReactExit   Reaction = "exit"
)

// UnsetByUser marks which of --stop-signal, --ready and --live the user has left at their defaults.
type UnsetByUser struct{ StopSignal, Ready, Live bool }

// EarlyStopWait is the age up to which a stop waits for a server that HangsIfStoppedEarly.
// There must be a limit, as a server with no port that logs to a file never shows that it is up.
const EarlyStopWait = time.Minute

// ExitZero says whether an unrequested success is a failure.
type ExitZero string

const (
	ExitZeroAuto ExitZero = "auto"
	ExitZeroFail ExitZero = "fail"
	ExitZeroPass ExitZero = "pass"
)

// Watch says whether a program's output passes through candor.
type Watch string

const (
	WatchAuto Watch = "auto"
	WatchOn   Watch = "on"
	WatchOff  Watch = "off"
)

// RestartMode says which endings lead to a restart in place.
type RestartMode string

const (
	Never     RestartMode = "never"
	OnFailure RestartMode = "on-failure"
	Always    RestartMode = "always"
)

// Unlimited, as Restart.Max, allows any number of restarts.
const Unlimited = -1

// Restart is the policy for restarts in place.
type Restart struct {
	Mode                RestartMode
	On, NotOn           exitcode.List // the endings that may, and may not, be restarted
	Max                 int           // restarts within Window
	Window              time.Duration
	Backoff, BackoffMax time.Duration
	// AfterCleanExit restarts a program that exits 0 after it was ready, and does not count that towards Max.
	AfterCleanExit bool
}

// Stop says how a program is stopped.
type Stop struct {
	Steps []StopStep // if empty, the program gets the signal that candor received
	// Repeatable means that the server is known to come to no harm from getting the first step twice.
	Repeatable bool
	// MayBeRefused means that the server ignores its stop signal while it cannot save, as Redis does, and has to be sent it again.
	MayBeRefused bool
	// StepsFromPreset means that the user did not choose Steps, so a signal that --signal-map has rewritten takes their place.
	StepsFromPreset bool
	Timeout         time.Duration // until SIGKILL; 0 is none
	PreStop         []string      // a command that runs before the first step
	// PreStopFromPreset skips PreStop if this container has no server. In a sidecar, `nodetool drain` would drain another container's.
	PreStopFromPreset bool
	PreStopTimeout    time.Duration
	LeftoverTimeout   time.Duration // until SIGKILL, for processes that outlive the server or the command
}

// StopStep is a signal, and how long to wait before the next step.
type StopStep struct {
	Signal syscall.Signal
	Wait   time.Duration
}

// DataGuard holds the settings that protect a data directory against loss, sharing and an unfinished set-up.
type DataGuard struct {
	Dir string // as --data-dir names it
	// WatchServerDir guards the directory that a preset's server turns out to use, where Dir is empty.
	WatchServerDir bool
	// LockServerDir lets candor also lock the server's directory, mark its set-up, and refuse to start on it.
	LockServerDir bool
	LockTimeout   time.Duration
	ExitOnLoss    bool
	RequireSetup  bool
	// RequireData refuses a directory that once had data and is now empty, and AcceptEmptied accepts it.
	// With neither, it is refused only if candor saw a database being created there.
	RequireData, AcceptEmptied bool
	RequireMount               bool
	RequireFiles               []string
	DiskTimeout                time.Duration
}

// HasReadyChecks reports whether the user gave the program a way to become ready.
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
