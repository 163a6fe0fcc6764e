package control

import (
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// Request is the first JSON value on a connection. With no field set, it asks for the status.
type Request struct {
	Probe   model.Probe    `json:"probe,omitempty"`
	Verb    model.Verb     `json:"verb,omitempty"`
	Program string         `json:"program,omitempty"` // empty for the main programs
	Signal  syscall.Signal `json:"signal,omitempty"`
	// Join says that a nested candor will send its reports next.
	Join bool `json:"join,omitempty"`
}

// Response answers a Request.
type Response struct {
	Problem string `json:"problem,omitempty"`
	// Nested is the pid of the candor to ask instead.
	Nested   int            `json:"nested,omitempty"`
	Programs []string       `json:"programs,omitempty"` // that a command was carried out on
	Status   *model.Status  `json:"snapshot,omitempty"`
	History  *model.History `json:"history,omitempty"`
	StateDir string         `json:"state_dir,omitempty"`
}
