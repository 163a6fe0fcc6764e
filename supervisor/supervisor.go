// Package supervisor runs programs as a container's PID 1: it forwards signals,
// reaps orphans, and turns each ending (how a program ended) into an exit code and a message.
//
// A Supervisor takes over the whole process's signals and children. Run one per
// process, exit when it returns, and start no other child (with os/exec, say).
//
// To read the source, start with loop.go, the goroutine that owns all state, and effects.go,
// which carries out what the state machine in internal/machine decides. start.go and exit.go
// come before and after the loop. run.go, spawn.go and ending.go follow one start of a program.
package supervisor

import (
	"cmp"
	"errors"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// Config is a validated configuration. It is opaque; [Configure] makes one.
type Config = config.Sealed

// Feed is the live status that the metrics and probes packages serve. It is opaque.
type Feed = model.Feed

// ErrHelp is the error of [Configure] for a command line that asks for help.
var ErrHelp = config.ErrHelp

var errZeroConfig = errors.New("the supervisor was given an empty Config; make one with supervisor.Configure, and check its error")

// Configure reads candor's own command line (flags, then -- and a command, or
// --config FILE) and the CANDOR_* variables among environ.
func Configure(args, environ []string) (Config, error) {
	c, err := config.FromArguments(args, environ)
	return config.Seal(c), err
}

// Supervisor runs the programs of one Config.
type Supervisor struct {
	loop   *loop
	ending exitcode.Ending
}

// New returns a supervisor that has started nothing yet. Signals that arrive after New returns are queued for Run.
func New(c Config) *Supervisor { return &Supervisor{loop: newLoop(unseal(c))} }

// unseal returns the settings in c, which are empty for the zero Config.
func unseal(c Config) *model.Config { return cmp.Or(config.Unseal(c), &model.Config{}) }

// Feed returns the supervisor's status, for serving on a port of your own.
func (s *Supervisor) Feed() Feed { return model.FeedOf(s.loop.shared) }

// Run starts the programs and returns the code to exit with, once they and all
// their descendants have ended. The code is 125 if nothing could be started because of a setting.
func (s *Supervisor) Run() int {
	if s.loop == nil {
		s.loop = New(Config{}).loop
	}
	if err := s.loop.start(); err != nil {
		s.ending = s.loop.abortStart(err)
	} else {
		s.ending = s.loop.finalize(s.loop.run())
	}
	return s.ending.Code
}

// Ending returns the reason, code and message of the container's ending, once Run has
// returned. If a setting kept everything from starting, the reason is [exitcode.SpawnFailed].
func (s *Supervisor) Ending() exitcode.Ending { return s.ending }

// ReadHistory loads candor's record of earlier starts and endings from dir, the --state-dir. It changes nothing there.
func ReadHistory(dir string) (*model.History, error) { return record.ReadHistory(dir) }
