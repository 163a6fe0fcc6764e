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

// Refusal is why a start would end before its main program ran, and the code that it would exit with.
type Refusal struct {
	Err  error
	Code int
}

// Preflight looks at this machine as Run would, without starting or locking anything. It returns
// what would end the container, if anything, and a warning for whatever else would go wrong.
//
// Settings are also checked away from their image, as in CI. A command that is not
// installed is the sign of that, and makes all that is found here a mere warning.
func Preflight(c Config) (first *Refusal, warnings []string) {
	cfg := cmp.Or(config.Unseal(c), &model.Config{})
	warn := func(warning string) { warnings = append(warnings, warning) }
	outsideImage := false
	var refusals []Refusal
	if err := foreseePort(cfg.Listen); err != nil {
		refusals = append(refusals, Refusal{err, config.BadSettingCode})
	}
	for _, p := range cfg.Programs {
		outsideImage = outsideImage || p.Main && isMissing(p)
		for _, refusal := range foreseeProgram(cfg, p, warn) {
			if p.Main && len(p.After) == 0 && !p.Traits.StartHeld {
				refusals = append(refusals, refusal)
			} else { // the container outlives it, or an earlier program may make what it lacks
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

// ReadHistory loads a state directory without changing it, for the subcommands that show the past.
func ReadHistory(dir string) (*model.History, error) { return record.ReadHistory(dir) }

func foreseePort(address string) error {
	if address == "" {
		return nil
	}
	port, err := control.ListenTCP(address)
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

func foreseeProgram(cfg *model.Config, p *model.Program, warn func(string)) (refusals []Refusal) {
	refuse := func(reason exitcode.Reason, code int, cause error) {
		ending := exitcode.Policy{}.Decide(exitcode.Facts{NeverStarted: true, Trigger: reason, Status: exitcode.Status{Code: code}})
		err := fmt.Errorf("%s: %s would not be started: %w", reason, cmp.Or(p.Name, "the program"), cause)
		refusals = append(refusals, Refusal{err, ending.Code})
	}
	if p.Data.Dir != "" {
		if err := datadir.NewGuard(p.Data, nil, warn).Foresee(remembered(cfg).DataDirs[p.Data.Dir]); err != nil {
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
	if start.DB == nil || start.DB.Setup == nil || !p.Data.LockServerDir {
		return nil
	}
	dir, _ := datadir.ExpectedDir(p, start.DB, start)
	if start.DB.Setup.RefusesEmptied && !p.Data.AcceptEmptied && remembered(cfg).Setups[dir] == model.SetupCreated && datadir.IsEmpty(dir, start.DB) {
		return datadir.Emptied(dir)
	}
	if !p.Data.RequireSetup {
		return nil
	}
	return datadir.ForeseeSetup(dir, start.DB)
}

// remembered returns the history, which is empty if it cannot be read.
func remembered(cfg *model.Config) *model.History {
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
	cause, ok := errors.AsType[*linux.StartError](err)
	return ok && cause.NotFound
}
