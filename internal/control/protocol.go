// Package control has the sockets through which a running candor is reached.
//
// The local socket is an abstract Unix socket, so it needs no writable directory. Subcommands such as `candor status`
// use it. Start with Request and Response in this file, then read client.go and server.go.
//
// A nested candor uses the local socket too. One candor is nested in another if it runs below that outer one in
// the process tree, as when an entry point ends in supervisord and candor stands in for both. The nested candor
// leaves to the outer one what that already does (nested_settings.go), and reports its programs and its final ending
// (nested_link.go), which the outer one shows and records as its own. Both must be of the same release.
//
// http.go and port.go serve the TCP port of --listen.
package control

import (
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// Request is the first JSON value that a client sends on the local socket. An empty Request asks for the status.
type Request struct {
	Probe   model.Probe    `json:"probe,omitempty"`   // asks whether this probe passes
	Verb    model.Verb     `json:"verb,omitempty"`    // makes it an admin request: hold, resume, restart or signal
	Program string         `json:"program,omitempty"` // the target of Verb; empty for all main programs
	Signal  syscall.Signal `json:"signal,omitempty"`  // for the Verb signal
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
