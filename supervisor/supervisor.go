// Package supervisor runs programs as a container's PID 1: it forwards signals,
// reaps orphans, and turns each ending into an exit code and a message.
//
// A Supervisor takes over the whole process's signals and children. Run one per
// process, exit when it returns, and start no other child (with os/exec, say).
package supervisor

import (
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
)

// Config is a validated configuration. It is opaque; [Configure] makes one.
type Config = config.Sealed

// Feed is the live status that the metrics and probes packages serve. It is opaque.
type Feed = status.Feed

// Configure reads candor's own command line (flags, then -- and a command, or
// --config FILE) and the CANDOR_* variables among environ.
func Configure(args, environ []string) (Config, error) {
	c, err := config.FromArguments(args, environ)
	return config.Seal(c), err
}

// Supervisor runs the programs of one Config.
type Supervisor struct{ loop *loop }

// New starts nothing yet. From its return on, a TERM or INT is kept for Run.
func New(c Config) *Supervisor { return &Supervisor{newLoop(config.Unseal(c))} }

// Feed returns the supervisor's status, for serving on a port of your own.
func (s *Supervisor) Feed() Feed { return status.FeedOf(s.loop.board) }

// Run starts the programs and returns the code to exit with, once they and all
// their descendants have ended. It is 125 if nothing could be started because of a setting.
func (s *Supervisor) Run() int {
	l := s.loop
	if err := l.open(); err != nil {
		l.log.Print(model.Error, "", err.Error())
		l.log.Flush(logGrace)
		return config.BadSettingCode
	}
	return l.close(l.run())
}
