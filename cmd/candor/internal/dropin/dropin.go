// Package dropin turns the command lines of tini and dumb-init into a config,
// and holds what candor as supervisord shares with them.
package dropin

import (
	"fmt"
	"strings"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
)

// Answer is the error for a command line that starts nothing: a request for text, or a mistake.
type Answer struct {
	Text   string
	Code   int
	Stdout bool // else the text goes to stderr
}

func (a *Answer) Error() string { return a.Text }

func usageError(tool, format string, args ...any) *Answer {
	return &Answer{Code: 1, Text: fmt.Sprintf("candor as %s: %s; see %s -h", tool, fmt.Sprintf(format, args...), tool)}
}

// Strict reports whether the differences that change an exit code, or when the container ends, are turned off.
func Strict(environ []string) (bool, error) {
	value := strings.TrimSpace(model.Getenv(environ, config.StrictVariable))
	if value == "" {
		return false, nil
	}
	strict, err := config.ParseSwitch(value)
	if err != nil {
		err = fmt.Errorf("bad %s %q: %w", config.StrictVariable, value, err)
	}
	return strict, err
}

// resolve builds the config of a plain init. CANDOR_* variables beat its settings.
func resolve(tool string, command, environ []string, settings config.Layer, strict bool) (*model.Config, error) {
	settings.Set("on-oom", "report", tool)
	if strict {
		settings.Set("preset", "none", config.StrictVariable)
	}
	source := Source(environ)
	source.File, source.Programs = settings, []config.ProgramSource{{Command: command, Main: true}}
	cfg, err := config.Resolve(source)
	if err != nil {
		return nil, err
	}
	cfg.Traits.AbandonLeftovers = strict
	cfg.Programs[0].Exit.KeepStopCode, cfg.Programs[0].Exit.KeepCode = true, strict
	return cfg, nil
}

// takeLetters hands take each of some bundled short options, and returns the arguments that are left.
// A letter in withValue has the rest of the bundle as its value, or else the next argument.
func takeLetters(letters, withValue string, args []string, take func(letter byte, value string) *Answer) (rest []string, _ *Answer) {
	for letters != "" {
		letter, value := letters[0], ""
		letters = letters[1:]
		if strings.IndexByte(withValue, letter) >= 0 {
			value, letters = letters, ""
			if value == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
		}
		if answer := take(letter, value); answer != nil {
			return nil, answer
		}
	}
	return args, nil
}
