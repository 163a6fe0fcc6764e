// Package config holds the one table of settings behind flags, variables and YAML keys, and fills the model from them.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
)

// ErrHelp is the error for a command line that asks for help.
var ErrHelp = errors.New("help was requested")

// FromArguments resolves a native command line: flags, then -- and a command, or --config.
func FromArguments(args, environ []string) (*model.Config, error) {
	source, file, err := ParseArguments(args, environ)
	if err == nil && file != "" {
		err = source.AddYAML(file)
	}
	if err == nil && len(source.Programs) == 0 {
		err = ErrNoCommand
	}
	if err != nil {
		return nil, err
	}
	return Resolve(source)
}

// ParseArguments reads the flags and the command, and returns the path of the config file, if any.
func ParseArguments(args, environ []string) (source Source, file string, err error) {
	source = Source{Flags: Layer{}, Environ: environ}
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		flag, value, hasValue := strings.Cut(args[0], "=")
		name, isFlag := strings.CutPrefix(flag, "--")
		s := Find(name)
		switch {
		case flag == "-h" || flag == "--help":
			return source, "", ErrHelp
		case !strings.HasPrefix(flag, "-"):
			return source, "", fmt.Errorf("unexpected argument %q; the command goes after --, as in: candor [flags] -- postgres", human.Line(human.Word(flag), 50))
		case !isFlag || s == nil && name != "config":
			nearest, _ := human.Nearest(strings.TrimLeft(flag, "-"), append(names(Container, Shared, Own), "config"))
			if !isFlag && Find(flag[1:]) == nil {
				flag = flag[:min(2, len(flag))] // the rest may be a value, as in -pSECRET
			}
			return source, "", fmt.Errorf("unknown flag %s; did you mean --%s? candor --help lists them all", human.Word(flag), nearest)
		case hasValue:
		case s != nil && s.Kind == Switch:
			value = "true"
		case len(args) < 2 || strings.HasPrefix(args[1], "--"):
			return source, "", fmt.Errorf("%s needs a value; see candor --help", flag)
		default:
			args = args[1:]
			value = args[0]
		}
		if s == nil {
			file = value
		} else if value != "" { // like a variable, an empty flag is unset
			source.Flags.Set(name, value, "flag "+flag)
		}
	}
	if len(args) > 1 {
		if args[1] == "" {
			return source, "", errors.New("the command after -- is an empty string; is a variable unset?")
		}
		source.Programs = []ProgramSource{{Command: args[1:], Main: true}}
	}
	return source, cmp.Or(file, process.Getenv(environ, ConfigVariable)), nil
}

func names(scopes ...Scope) (list []string) {
	for s := range All {
		for _, scope := range scopes {
			if s.Scope == scope {
				list = append(list, s.Name)
			}
		}
	}
	return list
}
