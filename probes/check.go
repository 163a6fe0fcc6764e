// Package probes asks a server how it is, in the server's own protocol, and
// serves the health routes.
package probes

import (
	"context"
	"strings"
)

// State is what a check found.
type State uint8

const (
	// NoAnswer fails both readiness and liveness.
	NoAnswer State = iota
	// NotServing is a server that is alive but cannot work yet, as in recovery. It fails only readiness.
	NotServing
	// Serving passes both.
	Serving
)

// String returns "no answer", "not serving" or "serving".
func (s State) String() string {
	switch s {
	case Serving:
		return "serving"
	case NotServing:
		return "not serving"
	}
	return "no answer"
}

// Result is the outcome of one attempt.
type Result struct {
	State State
	// Detail is one short printable line with no secret in it. It may be set
	// with Serving too, as in "too many connections".
	Detail string
}

// Check is one question to one server or file. Make one with [Parse].
// Checks compare with ==, and are safe for concurrent use.
type Check struct {
	protocol *protocol // nil for a file
	network  string    // "tcp" or "unix"
	address  string
	path     string // of the file or the URL; for Postgres, the database
	query    string
	user     string
	password string
	// imagePassword is the one in the environment, which is for a server beside candor and no other.
	imagePassword string
	name          string
}

// String names the check without its user, password, query or fragment, so
// that it is safe in logs, routes and metric labels.
func (c Check) String() string { return c.name }

// Run makes one attempt, and returns no later than the end of ctx.
func (c Check) Run(ctx context.Context) Result {
	var result Result
	if c.protocol == nil {
		result = findFile(ctx, c.path)
	} else {
		result = c.askServer(ctx)
	}
	result.Detail = printable(result.Detail)
	return result
}

const maxDetail = 160

// printable makes text that a server chose fit for a log line or a terminal.
func printable(text string) string {
	if len(text) > maxDetail {
		text = text[:maxDetail-3] + "..."
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}
