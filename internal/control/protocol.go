// Package control has the sockets through which a running candor is reached.
//
// The local socket is an abstract Unix socket, so it needs no writable directory. Subcommands such as `candor status`
// use it. Start with Request and Response in this file, then read client.go and server.go.
//
// A nested candor uses the local socket too. A candor is nested if it descends from another, as when candor is PID 1 and also replaces
// the supervisord that the entry point runs. The nested candor skips work that the outer one already does (nested_settings.go).
// It reports its programs' states and why it exits (nested_link.go), and the outer candor shows and records these as its own.
// The two candors must be of the same release.
//
// http.go and port.go serve the TCP port of --listen.
package control

import (
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// Request is the first JSON value that a client sends on the local socket. An empty Request asks for the status.
type Request struct {
	Probe   model.Probe    `json:"probe,omitempty"`   // asks whether the startup, live or ready probe passes
	Verb    model.Verb     `json:"verb,omitempty"`    // an action on a program: hold (stop and keep stopped), resume, restart or signal
	Program string         `json:"program,omitempty"` // the target of Verb; empty for all programs whose exit ends the container
	Signal  syscall.Signal `json:"signal,omitempty"`  // the signal to send, if Verb is "signal"
	// Join says that the client is a nested candor, which will send a stream of Reports next.
	Join bool `json:"join,omitempty"`
}

// Response answers a Request.
type Response struct {
	Error string `json:"problem,omitempty"`
	// NestedPID is the pid of a nested candor to which the client must send its request instead.
	NestedPID int            `json:"nested,omitempty"`
	Programs  []string       `json:"programs,omitempty"` // the programs on which the Verb was carried out
	Status    *model.Status  `json:"snapshot,omitempty"`
	History   *model.History `json:"history,omitempty"`
	StateDir  string         `json:"state_dir,omitempty"`
}
