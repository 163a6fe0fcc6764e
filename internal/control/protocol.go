package control

import (
	"syscall"

	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/status"
)

// Request is the first JSON value on a connection. With no field set, it asks for the status.
type Request struct {
	Probe   status.Probe   `json:"probe,omitempty"`
	Verb    lifecycle.Verb `json:"verb,omitempty"`
	Program string         `json:"program,omitempty"` // empty for the main programs
	Signal  syscall.Signal `json:"signal,omitempty"`
	// Join says that a nested candor will send its reports next.
	Join bool `json:"join,omitempty"`
}

// Response answers a Request.
type Response struct {
	Problem string `json:"problem,omitempty"`
	// Nested is the pid of the candor to ask instead.
	Nested   int              `json:"nested,omitempty"`
	Programs []string         `json:"programs,omitempty"` // that a command was carried out on
	Snapshot *status.Snapshot `json:"snapshot,omitempty"`
	History  *history.State   `json:"history,omitempty"`
	StateDir string           `json:"state_dir,omitempty"`
}
