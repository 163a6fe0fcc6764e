package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
)

// Layer is the settings from one source, by name.
type Layer map[string]Given

// Given is a setting's raw values, and where they came from.
type Given struct {
	Values []string
	Origin string
}

// Set gives a setting a value: one more if it is repeatable, else instead of an earlier one.
func (l Layer) Set(name, value, origin string) {
	var values []string
	if Find(name).Repeatable {
		values = l[name].Values
	}
	l[name] = Given{append(values, value), origin}
}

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
}

// Resolve checks every setting and builds the config. A flag beats a variable,
// which beats the file, which beats the preset, which beats the default.
func Resolve(source Source) (*model.Config, error) {
	c := &model.Config{}
	environment := readEnvironment(c, source.Environ)
	outside := []Layer{source.Flags, environment, source.File}
	for s := range All {
		if s.Scope == Container {
			if err := applySetting(c, s, nil, outside); err != nil {
				return nil, err
			}
		}
	}
	for _, ps := range source.Programs {
		if err := addProgram(c, ps, source.Flags, environment, source.File); err != nil {
			return nil, err
		}
	}
	if given, ok := lookUp("stop-timeout", outside); ok {
		c.StopTimeout, _ = deadline(given.Values[0]) // checked with the programs
	}
	return c, validate(c)
}

func addProgram(c *model.Config, source ProgramSource, flags, environment, file Layer) error {
	p := &model.Program{Command: source.Command, Main: source.Main, After: source.After, Env: source.Env}
	defaults, fixed := Layer{}, Layer{}
	if !p.Main {
		defaults.Set("restart", string(model.OnFailure), "default")
	}
	if source.Name != "" {
		fixed.Set("name", source.Name, source.Origin)
	} else if len(p.Command) > 0 {
		defaults.Set("name", human.Line(filepath.Base(human.Word(p.Command[0])), 100), "command")
	}
	layers := func(scope Scope) []Layer {
		if scope == Own && !p.Main {
			return []Layer{fixed, source.Settings, defaults}
		}
		return []Layer{fixed, flags, environment, source.Settings, file, defaults}
	}
	dbAddress, hasAddress := lookUp("db-address", layers(Own))
	if given, ok := lookUp("preset", layers(Own)); ok {
		if found, ok := findPreset(given.Values[0]); ok {
			for name, value := range found.layer(strings.Join(dbAddress.Values, "")) {
				defaults[name] = value
			}
		}
	} else if hasAddress {
		return fmt.Errorf("db-address (%s) moves a preset's checks, but there is no preset; add --preset, or use --ready", dbAddress.Origin)
	}
	for s := range All {
		if s.Scope != Container {
			if err := applySetting(c, s, p, layers(s.Scope)); err != nil {
				return err
			}
		}
	}
	oomCodes, _ := lookUp("oom-codes", layers(Own))
	p.OOMCodesOnceReady = strings.HasPrefix(oomCodes.Origin, "preset ")
	c.Programs = append(c.Programs, p)
	return nil
}

func lookUp(name string, layers []Layer) (Given, bool) {
	for _, layer := range layers {
		if given, ok := layer[name]; ok {
			return given, true
		}
	}
	return Given{}, false
}

func applySetting(c *model.Config, s *Setting, p *model.Program, layers []Layer) error {
	given, ok := lookUp(s.Name, layers)
	if !ok {
		given = Given{[]string{s.Default}, "default"}
	}
	effective := &c.Effective
	if p != nil {
		effective = &p.Effective
	}
	for _, value := range given.Values {
		shown := value
		if value != "" {
			if s.show != nil {
				shown = s.show(value)
			}
			if err := s.apply(c, p, value); err != nil {
				return fmt.Errorf("bad %s %q (%s): %w", s.Name, human.Line(shown, 200), given.Origin, err)
			}
		}
		*effective = append(*effective, model.Value{Name: s.Name, Value: shown, Origin: given.Origin})
	}
	return nil
}

// The variables that are not settings.
const (
	ConfigVariable = "CANDOR_CONFIG"
	MainVariable   = "CANDOR_MAIN"
	StrictVariable = "CANDOR_STRICT_COMPAT"
)

func readEnvironment(c *model.Config, environ []string) Layer {
	layer := Layer{}
	var variables, names []string
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(variable, "CANDOR_") || strings.TrimSpace(value) == "" {
			continue
		}
		if variables == nil {
			for s := range All {
				variables, names = append(variables, s.Variable()), append(names, s.Name)
			}
			variables = append(variables, ConfigVariable, MainVariable, StrictVariable)
		}
		switch i := slices.Index(variables, variable); {
		case i < 0:
			// Never an error: a Kubernetes Service named candor injects CANDOR_PORT and more.
			if nearest, edits := human.Nearest(variable, variables); edits <= 2 && variable != "CANDOR_PORT" {
				c.Warnings = append(c.Warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s?", variable, nearest))
			}
		case i >= len(names):
		case Find(names[i]).Repeatable:
			for line := range strings.Lines(value) {
				if line = strings.TrimSpace(line); line != "" {
					layer.Set(names[i], line, variable)
				}
			}
		default:
			layer.Set(names[i], strings.TrimSpace(value), variable)
		}
	}
	return layer
}

// ErrNoCommand is the error for a command line that names nothing to run.
var ErrNoCommand = errors.New("there is nothing to run; put the command after --, as in: candor -- postgres")
