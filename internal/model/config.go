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
	OnOOM          Reaction
	StopAtMemory   float64 // a percentage of the memory limit; 0 is off
	TerminationLog string  // empty for the default, or Off
	LogJSON        bool
	LogLevel       Level
	StateDir       string        // empty for the default, or Off
	Listen         string        // the address for probes and metrics, or empty
	Linger         time.Duration // how long a failed container waits for a scrape, or LingerAuto
	// QuoteTail lets the termination message have the server's own words, and its last lines.
	QuoteTail bool

	Traits   ContainerTraits
	Frontend Frontend
	// ShrinkRuntime tunes Go's scheduler and collector for an idle init. Only cmd/candor sets it, since an embedder's runtime is its own.
	ShrinkRuntime bool

	Warnings  []string
	Effective EffectiveSettings // what `candor config` prints
}

// LingerAuto has a failed container wait for a scrape only where Prometheus would otherwise never see the failure.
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
	FromDefault Source = iota
	FromPreset         // also the source of the setting "preset" itself, if that was inferred
	FromFile           // a config file, or the options that a front end has translated
	FromVariable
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
