package model

import (
	"context"
	"syscall"

	"github.com/candor-init/candor/exitcode"
)

// Frontend adds another tool's behaviour to candor. For example, when candor replaces supervisord, a Frontend serves the RPC interface
// that supervisorctl uses. Below, "the loop" is the supervisor's one goroutine that handles all signals and exits.
type Frontend interface {
	// Start is called before any program starts. An error ends candor with exit code 125.
	Start(Controls) error
	// Intercept sees a received signal, and returns true to keep candor from acting on it. It runs on the loop, and must not block.
	Intercept(syscall.Signal) bool
	// Observe sees the programs after each change, and must not keep or alter the list. It runs on the loop, and must not block.
	Observe([]ProgramStatus)
	// StopRequested is called when the container is asked to stop. It normally returns nil. If a failure probably led to the request, as
	// when a supervisord event listener sends SIGTERM on hearing of a crash, it returns that failure, and the container ends with it
	// instead of cleanly. It runs on the loop, and must not block.
	StopRequested() *exitcode.Ending
	// Logged gets each line of candor's own log, on the logger's goroutine, also before Start and after Close.
	Logged(line []byte)
	// Close is called when all programs have ended, and must return soon.
	Close()
}

// Controls is what a Frontend may ask of the supervisor, from any goroutine but the loop.
type Controls interface {
	Status() *Status
	// Hold stops a program, keeps it from restarting, and returns once it has stopped. Resume undoes Hold, and returns once the program
	// has been spawned again.
	Hold(ctx context.Context, program string) error
	Resume(ctx context.Context, program string) error
	Signal(ctx context.Context, program string, sig syscall.Signal) error
	// Add inserts programs into the start order, ahead of the program `before` or else last. Remove takes only stopped programs.
	Add(ctx context.Context, programs []*Program, before string) error
	Remove(ctx context.Context, programs []string) error
	// Shutdown requests a stop of the container.
	Shutdown()
	// Log writes to candor's own log. Unlike the methods above, it may also be called on the loop.
	Log(level Level, program, text string)
	SetLogLevel(Level)
	// Announce logs a line whatever the log level.
	Announce(level Level, text string)
}

// Verb is what an administrator asks to be done to a program, as in `candor hold`.
type Verb string

const (
	VerbHold    Verb = "hold"
	VerbResume  Verb = "resume"
	VerbRestart Verb = "restart"
	VerbSignal  Verb = "signal"
)
