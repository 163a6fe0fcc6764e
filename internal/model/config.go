package model

import (
	"syscall"
	"time"
)

// Config is a validated list of programs, and the settings of their container.
type Config struct {
	Programs []*Program // in start order

	StopOn         []syscall.Signal // the signals that request a stop; all others are only forwarded
	StopTimeout    time.Duration    // for all programs together; 0 is none
	OnOOM          Reaction         // what to do if the kernel OOM-kills one of a program's processes and the program runs on
	StopAtMemory   float64          // stop cleanly above this percentage of the memory limit; 0 is off
	TerminationLog string           // the file from which Kubernetes reads why a container ended; empty for the default, or Off
	LogJSON        bool
	LogLevel       Level
	StateDir       string        // where candor saves how programs ended, for later containers; empty for the default, or Off
	Listen         string        // the address for probes and metrics, or empty
	Linger         time.Duration // how long a failed container stays up for one more Prometheus scrape, or LingerAuto
	// QuoteTail lets the TerminationLog file hold the database's last lines of output, which may contain user data. Otherwise that file
	// quotes only error phrases that match candor's built-in patterns.
	QuoteTail bool

	// Traits and Frontend make candor imitate another tool, such as tini or supervisord.
	Traits   ContainerTraits
	Frontend Frontend
	// ShrinkRuntime tunes Go's scheduler and collector for an idle init. It is off when candor is a library in another program.
	ShrinkRuntime bool

	Warnings  []string
	Effective EffectiveSettings // what `candor config` prints
}

// LingerAuto, as Config.Linger, has a failed container wait for a Prometheus scrape only in Kubernetes, and only if a program failed as
// it started. In such a crash loop, each container could otherwise be gone before Prometheus sees the failure.
const LingerAuto time.Duration = -1

// Off, given as the termination log or the state directory, keeps candor from using the default path.
const Off = "off"

// candor uses these paths if they exist and no setting names another.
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

// EffectiveSetting is the value that a setting ended up with, with any password removed.
type EffectiveSetting struct {
	Name, Value string
	Origin      Origin
}

// Origin is where a setting's value came from.
type Origin struct {
	Kind Source
	// Where names the exact place, such as "flag --listen" or "candor.yaml:3". It is only for display: code should test Kind instead.
	Where string
}

// Source is a source of settings. A later constant overrides an earlier one, so a flag overrides all the others.
type Source uint8

const (
	FromDefault Source = iota
	// FromPreset is a preset: the built-in settings for a known database. It is also the source of the setting "preset" itself, if
	// candor chose the preset by recognising the command.
	FromPreset
	FromFile     // a config file, or the options of a tool that candor replaces, such as tini
	FromVariable // a CANDOR_* environment variable
	FromFlag
)

// EffectiveSettings is the effective settings of the container or of a program, in the order in which candor's help lists them.
type EffectiveSettings []EffectiveSetting

// From returns the source of the setting with that name.
func (values EffectiveSettings) From(name string) Source {
	for _, v := range values {
		if v.Name == name {
			return v.Origin.Kind
		}
	}
	return FromDefault
}
