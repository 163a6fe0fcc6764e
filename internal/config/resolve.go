package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Source is everything that the user said, before it is checked.
type Source struct {
	Flags    Layer
	Environ  []string
	File     Layer // the top level of a file, or a front end's defaults
	Programs []ProgramSource
}

// ProgramSource is one program as a command line or a file gives it.
type ProgramSource struct {
	Name     string // empty for the one program of a command line
	Origin   string
	Command  []string
	Main     bool
	After    []string
	Env      []string
	Settings Layer
	// Defaults yield to a preset, unlike Settings.
	Defaults Layer
	// Database is what a front end has inferred from more than the command, if anything.
	Database *database.Database
}

// Resolve checks every setting and builds the config. A flag beats a variable,
// which beats the file, which beats the preset, which beats the default.
func Resolve(source Source) (*model.Config, error) {
	environment, warnings := readEnvironment(source.Environ)
	c := &model.Config{Warnings: warnings}
	outside := stack{{model.FromFlag, source.Flags}, {model.FromVariable, environment}, {model.FromFile, source.File}}
	for s := range All {
		if s.Scope == Container {
			if err := applySetting(c, s, nil, outside); err != nil {
				return nil, err
			}
		}
	}
	for _, ps := range source.Programs {
		if err := addProgram(c, ps, source, environment); err != nil {
			return nil, err
		}
	}
	if value := outside.one("stop-timeout"); value != "" {
		c.StopTimeout, _ = deadline(value) // checked with the programs
	}
	return c, validate(c, source.Environ)
}

func addProgram(c *model.Config, source ProgramSource, all Source, environment Layer) error {
	flags, file := all.Flags, all.File
	p := &model.Program{Command: source.Command, Main: source.Main, After: source.After, Env: source.Env}
	defaults, fixed := Layer{}, Layer{}
	maps.Copy(defaults, source.Defaults)
	if !p.Main {
		defaults.Set("restart", string(model.OnFailure), "default")
	}
	if source.Name != "" {
		fixed.Set("name", source.Name, source.Origin)
	} else if len(p.Command) > 0 {
		defaults.Set("name", text.Line(filepath.Base(text.Word(p.Command[0])), 100), "command")
	}
	// The preset's layer is filled in below, once the others have said which preset it is.
	fromPreset := Layer{}
	layers := func(scope Scope) stack {
		if scope == Own && !p.Main {
			return stack{{model.FromFile, fixed}, {model.FromFile, source.Settings}, {model.FromPreset, fromPreset}, {model.FromDefault, defaults}}
		}
		return stack{
			{model.FromFile, fixed}, {model.FromFlag, flags}, {model.FromVariable, environment}, {model.FromFile, source.Settings},
			{model.FromFile, file}, {model.FromPreset, fromPreset}, {model.FromDefault, defaults},
		}
	}
	for s := range All {
		if given, _ := layers(Shared).lookUp(s.Name); given.Values != nil && s.IsOffForAll(given.Values[0]) {
			defaults[s.Name] = given
		}
	}
	own := layers(Own)
	given, _ := own.lookUp("preset")
	db, inferred := database.Find(own.one("preset")), given.Values == nil
	if inferred {
		db = cmp.Or(database.Infer(p.Command, slices.Concat(p.Env, all.Environ)).DB, source.Database)
	}
	if own.one("db-address") != "" && db == nil {
		_, origin := own.lookUp("db-address")
		return fmt.Errorf("db-address (%s) moves a preset's checks, but there is no preset; add --preset, or use --ready", origin.Where)
	}
	if db != nil {
		fromPreset = presetLayer(db, own.one("db-address"))
		fromPreset.Set("preset", db.Name, "inferred from the command")
	}
	for s := range All {
		if s.Scope != Container {
			if err := applySetting(c, s, p, layers(s.Scope)); err != nil {
				return err
			}
		}
	}
	if db != nil {
		applyPresetRules(p, db, own.one("db-address"))
	} else if unset := func(name string) bool { return p.Effective.From(name) == model.FromDefault }; inferred && unset("server") && p.PIDFile == "" {
		p.UnsetByUser = model.UnsetByUser{StopSignal: unset("stop-signal"), Ready: unset("ready"), Live: unset("live")}
	}
	c.Programs = append(c.Programs, p)
	return nil
}

func applySetting(c *model.Config, s *Setting, p *model.Program, layers stack) error {
	given, origin := layers.lookUp(s.Name)
	if given.Values == nil {
		given.Values = []string{s.Default}
	}
	effective := &c.Effective
	if p != nil {
		effective = &p.Effective
	}
	for _, value := range given.Values {
		*effective = append(*effective, model.EffectiveSetting{Name: s.Name, Value: s.shown(value), Origin: origin})
		if value == "" || value == model.Off && s.canBeOff() && !s.KeepsOff {
			continue
		}
		if err := s.apply(c, p, value); err != nil {
			if s.isUnexpanded(value) {
				err = fmt.Errorf("it %s", unexpandedAdvice)
			}
			return fmt.Errorf("bad %s %q (%s): %w", s.Name, text.Line(s.shown(value), 200), origin.Where, err)
		}
	}
	for _, warning := range given.warnings {
		if !slices.Contains(c.Warnings, warning) { // a shared setting comes here for each program
			c.Warnings = append(c.Warnings, warning)
		}
	}
	return nil
}

// ErrNoCommand is the error for a command line that names nothing to run.
var ErrNoCommand = errors.New("there is nothing to run; put the command after --, as in: candor -- postgres")

// BadSettingCode is the exit code for a setting that keeps candor from starting anything.
const BadSettingCode = 125
