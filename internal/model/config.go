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
	OnOOM          Reaction         // to an OOM kill that the program survives
	StopAtMemory   float64          // stop cleanly above this percentage of the memory limit; 0 is off
	TerminationLog string           // the file from which Kubernetes reads why a container ended; empty for the default, or Off
	LogJSON        bool
	LogLevel       Level
	StateDir       string        // where the history of endings is saved; empty for the default, or Off
	Listen         string        // the address for probes and metrics, or empty
	Linger         time.Duration // how long a failed container stays up for one more Prometheus scrape, or LingerAuto
	// QuoteTail lets the termination log have the server's last lines of output, and not only phrases that candor knows.
	QuoteTail bool

	Traits   ContainerTraits
	Frontend Frontend
	// ShrinkRuntime tunes Go's scheduler and collector for an idle init. It is off when candor is a library in another program.
	ShrinkRuntime bool

	Warnings  []string
	Effective EffectiveSettings // what `candor config` prints
}

// LingerAuto has a failed container wait for a scrape only in a Kubernetes crash loop, which Prometheus could otherwise miss.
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
	// Where is only for display: "flag --listen", "candor.yaml:3". Decisions look at Kind.
	Where string
}

// Source is a source of settings. Each constant takes precedence over those above it.
type Source uint8

const (
	FromDefault  Source = iota
	FromPreset          // the built-in settings for a known database; also the setting "preset" itself, if that was inferred
	FromFile            // a config file, or the options of a tool that candor stands in for
	FromVariable        // a CANDOR_* environment variable
	FromFlag
)

// EffectiveSettings is the effective settings of the container or of a program, in the order of the help.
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
