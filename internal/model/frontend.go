package model

import (
	"context"
	"syscall"

	"github.com/candor-init/candor/exitcode"
)

// Frontend is the part of a drop-in mode that lives while the programs run.
type Frontend interface {
	// Start is called before any program starts. An error ends candor with 125.
	Start(Controls) error
	// Intercept reports whether it has dealt with a signal. It runs on the loop, and must not block.
	Intercept(syscall.Signal) bool
	// Observe sees the programs after each change, and must not keep or alter the list. It runs on the loop, and must not block.
	Observe([]ProgramStatus)
	// StopRequested returns the failure that a stop is requested for, or nil. It runs on the loop, and must not block.
	StopRequested() *exitcode.Ending
	// Logged gets each of candor's own lines, on the logger's goroutine, also before Start and after Close.
	Logged(line []byte)
	// Close is called when all programs have ended, and must return soon.
	Close()
}

// Controls is what a Frontend may ask of the supervisor, from any goroutine but the loop.
type Controls interface {
	Status() *Status
	// Hold returns once the program has stopped, and Resume once it has been spawned.
	Hold(ctx context.Context, program string) error
	Resume(ctx context.Context, program string) error
	Signal(ctx context.Context, program string, sig syscall.Signal) error
	// Add puts programs ahead of the one named before, or else last. Remove refuses those that have not stopped.
	Add(ctx context.Context, programs []*Program, before string) error
	Remove(ctx context.Context, programs []string) error
	// Shutdown requests a stop of the container.
	Shutdown()
	// Log may also be called on the loop.
	Log(level Level, program, text string)
	SetLogLevel(Level)
	// Announce logs a line whatever the log level.
	Announce(level Level, text string)
}
