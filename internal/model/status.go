package model

import (
	"fmt"
	"slices"
	"time"
)

// State is a program's state as users see it.
type State string

const (
	Starting State = "starting"
	Running  State = "running"
	Stopping State = "stopping"
	Backoff  State = "backoff" // waiting before a restart
	Held     State = "held"    // kept stopped on purpose, as by `candor hold`, until it is resumed
	Exited   State = "exited"
)

// States lists every state.
func States() []State { return []State{Starting, Running, Stopping, Backoff, Held, Exited} }

// Probe is a kind of Kubernetes probe: has the container started, is it alive, or is it ready for traffic?
type Probe string

const (
	StartupProbe Probe = "startup"
	LiveProbe    Probe = "live"
	ReadyProbe   Probe = "ready"
)

// Status is the state of the whole container at one moment. Other goroutines read it, so a change makes a new Status and never alters an
// old one. The HTTP route /status serves its JSON.
type Status struct {
	Version         string          `json:"version"`
	Programs        []ProgramStatus `json:"programs"`
	StatePersistent bool            `json:"state_persistent"` // the history is being saved to disk

	History *History `json:"-"`
	// HistoryLoading means that History still lacks what earlier containers saved.
	HistoryLoading bool `json:"-"`
	// DataDirs reads the free space of each program's data directory, by program name.
	DataDirs map[string]VolumeReader `json:"-"`
}

// ProgramStatus is one program's present condition.
type ProgramStatus struct {
	Name      string    `json:"name"`
	Main      bool      `json:"main"` // the container ends when this program does
	Preset    string    `json:"preset,omitempty"`
	State     State     `json:"state"`
	Detail    string    `json:"detail,omitempty"`
	PID       int       `json:"pid,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	Restarts  int       `json:"restarts"` // in this container
	// NotStarted, NotLive and NotReady say why the start-up, liveness and readiness probe fails. Each is empty if its probe passes.
	NotStarted string        `json:"not_started,omitempty"`
	NotLive    string        `json:"not_live,omitempty"`
	NotReady   string        `json:"not_ready,omitempty"`
	Ready      bool          `json:"ready"`
	Checks     []CheckStatus `json:"checks,omitempty"`
	DataDirUp  *bool         `json:"data_dir_up,omitempty"` // no check of its data directory is failing; nil if it has none
	LastExit   *Ending       `json:"last_exit,omitempty"`
}

// CheckStatus is the last result of one health check. A check that counts for both readiness and liveness has a CheckStatus for each.
type CheckStatus struct {
	Probe  Probe  `json:"probe"`
	Name   string `json:"check"`
	Up     bool   `json:"up"`
	Detail string `json:"detail,omitempty"`
	// Failures counts the check's failed attempts, across restarts of the program. After each start, attempts count only once the
	// program has become ready.
	Failures uint64 `json:"failures"`
}

// ProbeFailures lists why a probe fails, and is empty if it passes. Only main programs count.
// If no program is main, all count except the held and exited ones.
func (s *Status) ProbeFailures(probe Probe) []string {
	hasMain := slices.ContainsFunc(s.Programs, func(p ProgramStatus) bool { return p.Main })
	var list []string
	for _, p := range s.Programs {
		if !p.Main && (hasMain || p.State == Exited || p.State == Held) {
			continue
		}
		why := p.NotReady
		switch probe {
		case StartupProbe:
			why = p.NotStarted
		case LiveProbe:
			why = p.NotLive
		}
		if why != "" {
			list = append(list, fmt.Sprintf("%s: %s", p.Name, why))
		}
	}
	return list
}
