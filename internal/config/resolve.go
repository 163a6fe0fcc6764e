package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// BadSettingCode is candor's exit code if a setting is invalid, so that it starts nothing.
const BadSettingCode = 125

// Source is everything that the user has given, before it is parsed and validated.
type Source struct {
	Flags   Layer
	Environ []string
	// File holds a config file's top-level keys. When candor imitates a tool such as tini, it holds that tool's options as settings.
	File     Layer
	Programs []ProgramSource
}

// ProgramSource is one program as a command line or a file gives it.
type ProgramSource struct {
	Name    string // empty for the one program of a command line
	Origin  string // where a person would find the program, such as "candor.yaml:3"
	Command []string
	Main    bool     // the container exits when this program ends
	After   []string // the names of the programs that start before this one
	Env     []string // NAME=VALUE, added to candor's own environment
	// Settings and Defaults are for this program alone. Settings override the preset (a database's built-in settings),
	// and the preset overrides Defaults.
	Settings, Defaults Layer
	// Database is the caller's guess at which database the program runs, or nil. It selects the preset
	// if the user names no preset and none can be inferred from Command.
	Database *database.Database
}

// Resolve parses and validates every setting, and builds the config. A flag beats a variable,
// which beats the file, which beats the preset, which beats the default.
func Resolve(source Source) (*model.Config, error) {
	variables, warnings := readEnvironment(source.Environ)
	c := &model.Config{Warnings: warnings}
	topLevel := layerStack{{model.FromFlag, source.Flags}, {model.FromVariable, variables}, {model.FromFile, source.File}}
	for s := range All {
		if s.Scope == Container {
			if err := applySetting(s, topLevel, c, nil); err != nil {
				return nil, err
			}
		}
	}
	var programs []program
	for _, programSource := range source.Programs {
		p := newProgram(programSource, source, variables)
		if err := p.resolve(c, source.Environ, programSource.Database); err != nil {
			return nil, err
		}
		programs = append(programs, p)
		c.Programs = append(c.Programs, p.Program)
	}
	if value := topLevel.value("stop-timeout"); value != "" {
		c.StopTimeout, _ = parseTimeout(value) // If the value is bad and any program uses it, p.resolve has already failed.
	}
	return c, validate(c, programs, source.Environ)
}

// program is a model.Program while it is being filled in, with the layers from which its settings come.
// A layer is the settings from one source, such as the flags. A stack lists layers by precedence, the strongest first.
type program struct {
	*model.Program
	db *database.Database // the database of its preset, or nil
	// layers holds one stack for settings whose Scope is AllPrograms, and one for those whose Scope is MainPrograms.
	// The two stacks differ only if the program's Main is false (see newProgram).
	layers [MainPrograms + 1]layerStack
	// presetLayer holds the preset's settings, and is a member of each stack in layers. It is empty until resolve has chosen the preset.
	presetLayer Layer
}

// newProgram stacks the layers that apply to one program. If source.Main is false, the flags, the variables and Source.File do not
// give the program any setting whose Scope is MainPrograms, such as --stop-signal. The exception is a value that turns
// a default off for every program, such as --preset none.
func newProgram(source ProgramSource, topLevel Source, variables Layer) program {
	name, preset, defaults := Layer{}, Layer{}, Layer{}
	maps.Copy(defaults, source.Defaults)
	if !source.Main {
		defaults.Set("restart", string(model.OnFailure), "default")
	}
	if source.Name != "" {
		// The name from the file gets the strongest layer, so that --name cannot override it.
		name.Set("name", source.Name, source.Origin)
	} else if len(source.Command) > 0 {
		defaults.Set("name", text.SafeLine(filepath.Base(text.CommandName(source.Command[0])), 100), "command")
	}
	all := layerStack{
		{model.FromFile, name}, {model.FromFlag, topLevel.Flags}, {model.FromVariable, variables}, {model.FromFile, source.Settings},
		{model.FromFile, topLevel.File}, {model.FromPreset, preset}, {model.FromDefault, defaults},
	}
	for s := range All {
		if entry, _ := all.lookUp(s.Name); entry.Values != nil && s.IsOffForAll(entry.Values[0]) {
			defaults[s.Name] = entry
		}
	}
	p := program{Program: &model.Program{Command: source.Command, Main: source.Main, After: source.After, Env: source.Env}}
	p.Effective = make(model.EffectiveSettings, 0, 64) // room for a row for each setting
	p.presetLayer, p.layers[AllPrograms], p.layers[MainPrograms] = preset, all, all
	if !source.Main {
		p.layers[MainPrograms] = layerStack{
			{model.FromFile, name}, {model.FromFile, source.Settings}, {model.FromPreset, preset}, {model.FromDefault, defaults},
		}
	}
	return p
}

// sourceOf returns where one of the program's settings gets its value: from a flag, a variable, a file, the preset or the default.
func (p *program) sourceOf(name string) model.Source {
	_, source := p.layers[Find(name).Scope].lookUp(name)
	return source
}

// resolve chooses the program's preset, and applies all its settings. guess is ProgramSource.Database.
func (p *program) resolve(c *model.Config, environ []string, guess *database.Database) error {
	layers := p.layers[MainPrograms]
	presetEntry, _ := layers.lookUp("preset")
	presetGiven := presetEntry.Values != nil
	if presetGiven {
		p.db = database.Find(layers.value("preset"))
	} else {
		p.db = cmp.Or(database.Infer(p.Command, slices.Concat(p.Env, environ)).DB, guess)
	}
	address := layers.value("db-address")
	if p.db != nil {
		p.fillPresetLayer(address)
	} else if address != "" {
		entry, _ := layers.lookUp("db-address")
		return fmt.Errorf("db-address (%s) moves a preset's checks, but there is no preset; add --preset, or use --ready", entry.Where)
	}
	for s := range All {
		if s.Scope != Container {
			if err := applySetting(s, p.layers[s.Scope], c, p.Program); err != nil {
				return err
			}
		}
	}
	isUnset := func(name string) bool { return p.sourceOf(name) == model.FromDefault }
	if p.db != nil {
		p.applyPresetRules(address)
		p.describePresetRules()
	} else if !presetGiven && isUnset("server") && p.PIDFile == "" {
		// No database was recognised, but the command may be a script that later execs one, such as postgres.
		// Record which settings the user left unset, since only those may then be taken from that database's preset.
		p.UnsetByUser = model.UnsetByUser{StopSignal: isUnset("stop-signal"), Ready: isUnset("ready"), Live: isUnset("live")}
	}
	return nil
}

// applySetting stores a setting's value from the strongest layer, or else its default, and records it for `candor config`.
// p is nil for a setting that belongs to the whole container, such as --listen.
func applySetting(s *Setting, layers layerStack, c *model.Config, p *model.Program) error {
	entry, source := layers.lookUp(s.Name)
	values := entry.Values
	if values == nil {
		values = []string{s.Default}
	}
	effective := &c.Effective
	if p != nil {
		effective = &p.Effective
	}
	origin := model.Origin{Kind: source, Where: entry.Where}
	for _, value := range values {
		*effective = append(*effective, model.EffectiveSetting{Name: s.Name, Value: s.redacted(value), Origin: origin})
		if value == "" || value == model.Off && s.canBeOff() && !s.KeepsOff {
			continue
		}
		if err := s.apply(assignment{value, c, p}); err != nil {
			if s.isUnexpanded(value) {
				err = fmt.Errorf("it %s", unexpandedWarning)
			}
			return fmt.Errorf("bad %s %q (%s): %w", s.Name, text.SafeLine(s.redacted(value), 200), entry.Where, err)
		}
	}
	for _, warning := range entry.warnings {
		if !slices.Contains(c.Warnings, warning) { // A top-level setting is applied once for each program, but should warn only once.
			c.Warnings = append(c.Warnings, warning)
		}
	}
	return nil
}

// Sealed carries a Config through public packages without making the Config's fields part of their API.
type Sealed struct{ config *model.Config }

// Seal wraps a config, so that only code which may import this internal package can read it.
func Seal(c *model.Config) Sealed { return Sealed{c} }

func Unseal(s Sealed) *model.Config { return s.config }
