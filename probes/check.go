package probes

import (
	"context"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// State is what a check found. Its String method returns "no answer", "not serving" or "serving".
type State = model.CheckState

const (
	// NoAnswer fails both readiness and liveness.
	NoAnswer = model.NoAnswer
	// NotServing is a server that is alive but cannot work yet, as in recovery. It fails only readiness.
	NotServing = model.NotServing
	// Serving passes both readiness and liveness.
	Serving = model.Serving
)

// Result is the outcome of one attempt. Its field State is a [State]. Its field Detail is one short printable line with no secret in it,
// such as "too many connections", and may be set even if State is Serving. The rest of the type is for candor's own use.
type Result = model.CheckResult

// healthy is the result for a server that serves, with nothing to remark on.
var healthy = Result{State: Serving}

func serving(detail string) Result    { return Result{State: Serving, Detail: detail} }
func notServing(detail string) Result { return Result{State: NotServing, Detail: detail} }
func noAnswer(detail string) Result   { return Result{State: NoAnswer, Detail: detail} }

// Check is one question to one server or file. Make one with [Parse].
// Checks compare with ==, and are safe for concurrent use.
type Check struct {
	name     string
	protocol *protocol // nil for a file check
	network  string    // "tcp" or "unix"
	address  string
	path     string // the file's path, the path of an HTTP URL, or the name of a Postgres database
	query    string // the query of an HTTP URL
	user     string
	password string
	// localPassword is a Redis password from the environment. It is sent only to a server on this machine.
	localPassword string
}

// String names the check by its URL, without the user, password, query or fragment, so that the name is safe in logs, HTTP responses and
// metric labels.
func (c Check) String() string { return c.name }

// Run makes one attempt, and returns no later than the end of ctx.
func (c Check) Run(ctx context.Context) Result { return attempt{Check: c}.run(ctx) }

// printable truncates text that a server chose and replaces all but printable ASCII, so that it is safe in a log or a terminal.
func printable(text string) string {
	const maxLength = 160
	if len(text) > maxLength {
		text = text[:maxLength-3] + "..."
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}
