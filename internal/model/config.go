// Package model holds the one plain description of a container that every command
// line and file fills. It parses nothing, so the pure core can import it.
package model

import (
	"path/filepath"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
)

// Config is a validated list of programs, and the settings of their container.
type Config struct {
	Programs []*Program // in start order

	StopOn         []syscall.Signal
	StopTimeout    time.Duration // for all programs together; 0 is none
	OnOOM          Reaction
	StopAtMemory   float64 // a percentage of the memory limit; 0 is off
	TerminationLog string  // empty for the default, or Off
	LogJSON        bool
	LogLevel       Level
	StateDir       string // empty for the default, or Off
	Listen         string
	Linger         time.Duration // or LingerAuto
	// QuoteTail lets the termination message have the server's own words, and its last lines.
	QuoteTail bool

	Traits   ContainerTraits
	Frontend Frontend
	// ShrinkRuntime is set by the command. An embedder's runtime is left alone.
	ShrinkRuntime bool

	Warnings  []string
	Effective EffectiveSettings // what `candor config` prints
}

// LingerAuto waits for a scrape only where a failure would otherwise go unseen.
const LingerAuto time.Duration = -1

// Off disables a file that candor would otherwise use because it exists.
const Off = "off"

// The paths that are used when they exist.
const (
	DefaultTerminationLog = "/dev/termination-log"
	DefaultStateDir       = "/var/lib/candor"
)

// Level is the severity of a log line.
type Level int8

const (
	Debug Level = iota - 1
	Info
	Warn
	Error
)

// Program is one command and how to treat it.
type Program struct {
	Name   string
	Preset string // the name of its database in package database, or empty
	// UnsetByUser is what a command that has no preset still gets, if it turns into a known server.
	UnsetByUser UnsetByUser
	Command     []string
	Main        bool
	After       []string
	Env         []string // added to candor's own
	User        *User
	Dir         string

	Exit     exitcode.Policy
	ExitZero ExitZero
	// OOMCodesOnceReady is for a preset's codes, which mean other things to a one-off command or a failing start.
	OOMCodesOnceReady bool

	Restart Restart
	Stop    Stop

	SignalGroup bool
	SignalMap   map[syscall.Signal]syscall.Signal // 0 drops

	Checks          []Check
	CheckInterval   time.Duration
	CheckTimeout    time.Duration
	CheckFailures   int
	StartTimeout    time.Duration
	StallTimeout    time.Duration
	ExitOnUnhealthy bool

	Server   Server
	PIDFile  string
	HoldFile string
	Data     DataGuard

	WatchOutput Watch
	ServerLog   string // a file or a glob

	Traits    ProgramTraits
	Effective EffectiveSettings
}

// Server says how to know the database's own process among a program's, and what follows its crash.
type Server struct {
	Names []string
	// MayBeScript lets a script go by such a name. One with a preset's name is more likely a wrapper.
	MayBeScript bool
	// ToolOptions make the server's program do some job and exit, instead of serving.
	ToolOptions []string
	// CompanionOptions make it a server only where no other runs beside it.
	CompanionOptions []string
	// Canary is a word in the title of a child that the server replaces only when it resets itself after a crash.
	Canary string
	// HangsIfStoppedEarly has a stop wait until a server that has just started answers.
	HangsIfStoppedEarly bool
	OnCrash             Reaction
	// RestartCode is the exit code with which it asks its wrapper for a restart, or 0.
	RestartCode int
}

// Reaction says what follows a crash or an OOM kill that the container could outlive.
type Reaction string

const (
	ReactAuto   Reaction = "auto"
	ReactReport Reaction = "report"
	ReactExit   Reaction = "exit"
)

// UnsetByUser names the settings that nobody has given.
type UnsetByUser struct{ StopSignal, Ready, Live bool }

// EarlyStopWait is the age until which such a server is waited for. It may never answer, as when it has no port and logs to a file.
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

// Unlimited is the budget that never runs out.
const Unlimited = -1

// Restart is the policy for restarts in place.
type Restart struct {
	Mode                RestartMode
	On, NotOn           exitcode.List
	Max                 int
	Window              time.Duration
	Backoff, BackoffMax time.Duration
	// AfterCleanExit restarts a program that exits 0 after it was ready, outside the budget.
	AfterCleanExit bool
}

// Stop says how a program is stopped.
type Stop struct {
	Steps []StopStep // none means the signal received
	// Repeatable means that the server is known to come to no harm from getting the first step twice.
	Repeatable bool
	// MayBeRefused means that the server declines it while it cannot save, and then has to be asked again.
	MayBeRefused bool
	// StepsFromPreset lets a signal that --signal-map has rewritten take their place.
	StepsFromPreset bool
	Timeout         time.Duration
	PreStop         []string
	// PreStopFromPreset leaves the command out where this container has no server. In a sidecar it would drain another's.
	PreStopFromPreset bool
	PreStopTimeout    time.Duration
	LeftoverTimeout   time.Duration
}

// StopStep is a signal, and how long to wait before the next step.
type StopStep struct {
	Signal syscall.Signal
	Wait   time.Duration
}

// CheckKind says who performs a check.
type CheckKind uint8

const (
	ProbeCheck CheckKind = iota
	ExecCheck
	NotifyCheck
	DataCheck // the data directory is still there
	DiskCheck // and takes a write in time
)

// DataCheckName is the name of the DataCheck.
const DataCheckName = "data-dir"

// OfVolume reports whether such a check looks at the data directory, and so says nothing of the server.
func (k CheckKind) OfVolume() bool { return k == DataCheck || k == DiskCheck }

// Check is one check, serving readiness, liveness or both with a single attempt.
type Check struct {
	Name        string // safe to show
	Kind        CheckKind
	Spec        string // as the user wrote it, so it may hold a password
	Command     []string
	Ready, Live bool
	// FindsServer marks a preset's check that goes to wherever the program's own server listens, not to the address in Spec.
	FindsServer bool
}

// CheckState is what one attempt of a check found.
type CheckState uint8

const (
	NoAnswer   CheckState = iota // fails readiness and liveness
	NotServing                   // alive, but cannot work yet; fails only readiness
	Serving
)

func (a CheckState) String() string { return [...]string{"no answer", "not serving", "serving"}[a] }

// CheckResult is the outcome of one attempt of a check.
type CheckResult struct {
	State  CheckState
	Detail string // one short printable line with no secret in it
	// TimedOut means that the attempt got no answer in all of its time.
	TimedOut bool
	// MovedTo is the name of a check that went to another address than its own.
	MovedTo string
}

// Name returns what to call the check that gave this result.
func (r CheckResult) Name(check Check) string {
	if r.MovedTo != "" {
		return r.MovedTo
	}
	return check.Name
}

// DataGuard is the guard on a data directory.
type DataGuard struct {
	Dir string // as --data-dir names it
	// WatchServerDir guards the directory that a preset's server turns out to use, where Dir is empty.
	WatchServerDir bool
	// LockServerDir lets candor lock that directory, mark its set-up, and refuse to start on it.
	LockServerDir bool
	LockTimeout   time.Duration
	ExitOnLoss    bool
	RequireSetup  bool
	// With neither of these two, only a database that was created in the directory is required to be there.
	RequireData, AcceptEmptied bool
	RequireMount               bool
	RequireFiles               []string
	DiskTimeout                time.Duration
}

// HasReadyChecks reports whether the user gave the program a way to become ready.
func (p *Program) HasReadyChecks() bool {
	for _, c := range p.Checks {
		if c.Ready && c.Kind != DataCheck {
			return true
		}
	}
	return false
}

// Path resolves a path as the program would, from its working directory.
func (p *Program) Path(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir, path)
}
