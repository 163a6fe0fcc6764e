package supervisor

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
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/datadir"
	"github.com/candor-init/candor/supervisor/internal/record"
)

// Refusal is a problem that would end the container before its main program (one whose end ends the container) ran. Code is the exit code
// that candor would give.
type Refusal struct {
	Err  error
	Code int
}

// Preflight checks this host as Run would, without starting or locking anything. It returns
// the first problem that would end the container, if any, and a warning for whatever else would go wrong.
//
// If a main program's command is not installed, Preflight assumes that it is running outside
// the image that the settings are meant for, as in CI, and returns every problem as a warning.
func Preflight(c Config) (first *Refusal, warnings []string) {
	cfg := unseal(c)
	warn := func(warning string) { warnings = append(warnings, warning) }
	outsideImage := false
	var refusals []Refusal
	if err := preflightPort(cfg.Listen); err != nil {
		refusals = append(refusals, Refusal{err, config.BadSettingCode})
	}
	for _, p := range cfg.Programs {
		outsideImage = outsideImage || p.Main && commandIsMissing(p)
		for _, refusal := range preflightProgram(cfg, p, warn) {
			if p.Main && len(p.After) == 0 && !p.Traits.StartHeld {
				refusals = append(refusals, refusal)
			} else {
				// Only warn: either the container can run without this program, or the program starts later, when a missing file may exist.
				warn(refusal.Err.Error())
			}
		}
	}
	for _, refusal := range refusals {
		if first == nil && !outsideImage {
			first = &refusal
		} else {
			warn("on this machine, " + refusal.Err.Error())
		}
	}
	return first, warnings
}

func preflightPort(address string) error {
	if address == "" {
		return nil
	}
	port, err := control.ListenTCP(address)
	if err == nil {
		return port.Close()
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		if _, askErr := control.Ask(control.Request{}); !errors.Is(askErr, control.ErrNotRunning) {
			return nil // A candor is running here, presumably with these settings, and has the port.
		}
	}
	return listenError(address, err)
}

// preflightProgram returns each reason for which a program's start would be refused.
func preflightProgram(cfg *model.Config, p *model.Program, warn func(string)) (refusals []Refusal) {
	refuse := func(reason exitcode.Reason, code int, cause error) {
		ending := exitcode.Policy{}.Decide(exitcode.Facts{NeverStarted: true, Trigger: reason, Status: exitcode.Status{Code: code}})
		err := fmt.Errorf("%s: %s would not be started: %w", reason, cmp.Or(p.Name, "the program"), cause)
		refusals = append(refusals, Refusal{err, ending.Code})
	}
	if p.Data.Dir != "" {
		if err := datadir.NewGuard(p.Data, nil, warn).Preflight(savedHistory(cfg).DataDirs[p.Data.Dir]); err != nil {
			refuse(exitcode.DataDir, 0, err)
		}
	}
	if len(p.Command) == 0 {
		return refusals
	}
	if err := preflightServerDir(cfg, p); err != nil {
		refuse(exitcode.DataDir, 0, err)
	}
	if err := commandOf(p, p.Dir).Validate(); err != nil {
		refuse(exitcode.SpawnFailed, spawnErrorCode(err), err)
	}
	return refusals
}

// preflightServerDir returns an error if the server's data directory has lost its database, or if the creation of a database there (as by
// initdb) was cut short. Unlike the check before a real start, it changes nothing and does not read scripts that the command names.
func preflightServerDir(cfg *model.Config, p *model.Program) error {
	start := database.Infer(p.Command, slices.Concat(p.Env, os.Environ()))
	if !guardsSetup(start.DB, p.Data) {
		return nil
	}
	dir, _ := datadir.ExpectedDir(p, start.DB, start)
	guardsAgainstEmptied := start.DB.Setup.RefusesEmptied && !p.Data.AcceptEmptied
	if guardsAgainstEmptied && savedHistory(cfg).Setups[dir] == model.SetupCreated && datadir.HasNoDatabase(dir, start.DB) {
		return datadir.EmptiedError(dir)
	}
	if !p.Data.RequireSetup {
		return nil
	}
	return datadir.PreflightSetup(dir, start.DB)
}

// savedHistory returns what earlier containers have recorded in --state-dir, such as which directories have held data. It returns an empty
// History if that cannot be read.
func savedHistory(cfg *model.Config) *model.History {
	if cfg.StateDir != model.Off {
		if state, err := record.ReadHistory(cmp.Or(cfg.StateDir, model.DefaultStateDir)); err == nil {
			return state
		}
	}
	return model.NewHistory()
}

func commandOf(p *model.Program, dir string) *linux.Command {
	return &linux.Command{Args: p.Command, Env: slices.Concat(p.Env, os.Environ()), Dir: dir}
}

// commandIsMissing reports whether a program's executable is not installed. A missing working directory does not count.
func commandIsMissing(p *model.Program) bool {
	if len(p.Command) == 0 {
		return false
	}
	dir := p.Dir
	if _, err := os.Stat(dir); err != nil {
		dir = ""
	}
	return isNotFound(commandOf(p, dir).Find())
}
