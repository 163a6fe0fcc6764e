package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/firstboot/inspect"
	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/volume"
	"github.com/candor-init/candor/internal/web"
)

// foresee looks at this machine as a start would, without starting or locking anything. It returns
// the refusal that would end the container, and adds to the warnings whatever else would go wrong.
//
// Settings are also checked away from their image, as in CI. A command that is not
// installed is the sign of that, and makes all that is found here a mere warning.
func foresee(cfg *model.Config) (refusal error) {
	warn := func(text string) { cfg.Warnings = append(cfg.Warnings, text) }
	elsewhere := false
	var refusals []error
	if err := foreseePort(cfg.Listen); err != nil {
		refusals = append(refusals, failure{err, config.BadSettingCode})
	}
	for _, p := range cfg.Programs {
		elsewhere = elsewhere || p.Main && isMissing(p)
		for _, err := range foreseeProgram(cfg, p, warn) {
			if p.Main && len(p.After) == 0 && !p.Compat.StartHeld {
				refusals = append(refusals, err)
			} else { // the container outlives it, or an earlier program may make what it lacks
				warn(err.Error())
			}
		}
	}
	for _, err := range refusals {
		if refusal == nil && !elsewhere {
			refusal = err
		} else {
			warn("on this machine, " + err.Error())
		}
	}
	return refusal
}

func foreseePort(address string) error {
	if address == "" {
		return nil
	}
	port, err := web.Listen(address)
	if err == nil {
		return port.Close()
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		if _, askErr := control.Ask(control.Request{}); !errors.Is(askErr, control.ErrNotRunning) {
			return nil // these are the settings of the candor that runs here, and it has the port
		}
	}
	return fmt.Errorf("cannot listen on %q (%w); choose a free port with --listen", address, err)
}

func foreseeProgram(cfg *model.Config, p *model.Program, warn func(string)) (refusals []error) {
	refuse := func(reason exitcode.Reason, code int, cause error) {
		ending := exitcode.Policy{}.Decide(exitcode.Facts{NeverStarted: true, Cause: reason, Status: exitcode.Status{Code: code}})
		err := fmt.Errorf("%s: %s would not be started: %w", reason, cmp.Or(p.Name, "the program"), cause)
		refusals = append(refusals, failure{err, ending.Code})
	}
	if p.Data.Dir != "" {
		if err := volume.New(p.Data, nil, warn).Foresee(remembered(cfg).DataDirs[p.Data.Dir]); err != nil {
			refuse(exitcode.DataDir, 0, err)
		}
	}
	if len(p.Command) == 0 {
		return refusals
	}
	if err := foreseeOwnDir(cfg, p); err != nil {
		refuse(exitcode.DataDir, 0, err)
	}
	if err := commandOf(p, p.Dir).Foresee(); isNotFound(err) {
		refuse(exitcode.SpawnFailed, 127, err)
	} else if err != nil {
		refuse(exitcode.SpawnFailed, 126, err)
	}
	return refusals
}

// foreseeOwnDir returns the refusal of a server's own directory that is half set up or emptied.
func foreseeOwnDir(cfg *model.Config, p *model.Program) error {
	start := database.Infer(p.Command, slices.Concat(p.Env, os.Environ()))
	if start.DB == nil || start.DB.Setup == nil || !p.Data.ClaimsOwn {
		return nil
	}
	dir, _ := inspect.ExpectedDir(p, start.DB, start)
	if start.DB.Setup.RefusesEmptied && !p.Data.AcceptEmptied && remembered(cfg).Setups[dir] == history.Created && inspect.IsEmpty(dir, start.DB) {
		return inspect.Emptied(dir)
	}
	if !p.Data.RequireSetup {
		return nil
	}
	return inspect.Foresee(dir, start.DB)
}

// remembered returns the history, which is empty if it cannot be read.
func remembered(cfg *model.Config) *history.State {
	if cfg.StateDir != model.Off {
		if state, err := history.Read(cmp.Or(cfg.StateDir, model.DefaultStateDir)); err == nil {
			return state
		}
	}
	return history.New()
}

func commandOf(p *model.Program, dir string) *proc.Command {
	return &proc.Command{Args: p.Command, Env: slices.Concat(p.Env, os.Environ()), Dir: dir}
}

func isMissing(p *model.Program) bool {
	if len(p.Command) == 0 {
		return false
	}
	dir := p.Dir
	if _, err := os.Stat(dir); err != nil {
		dir = ""
	}
	return isNotFound(commandOf(p, dir).Find())
}

func isNotFound(err error) bool {
	cause, ok := errors.AsType[*proc.StartError](err)
	return ok && cause.NotFound
}
