// Package dropin lets candor stand in for tini and dumb-init. Start reading at [Tini] or [DumbInit], which turn those tools'
// command lines into candor's config. The subpackage supervisord also uses [EarlyExit], [Strict] and [ConfigSource].
package dropin

import (
	"fmt"
	"strings"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
)

// EarlyExit is the error for a command line that starts no program, such as --help or a usage error.
// The caller prints Text and exits with Code.
type EarlyExit struct {
	Text   string
	Code   int
	Stdout bool // Text goes to stdout if this is set, and otherwise to stderr.
}

func (a *EarlyExit) Error() string { return a.Text }

func usageError(tool, format string, args ...any) *EarlyExit {
	return &EarlyExit{Code: 1, Text: fmt.Sprintf("candor as %s: %s; see %s -h", tool, fmt.Sprintf(format, args...), tool)}
}

// Strict reports whether CANDOR_STRICT_COMPAT is on, which makes candor keep the exit codes of
// the tool that it stands in for, and end the container when that tool would.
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

// singleProgramConfig builds the config for tini or dumb-init. settings comes from the tool's options; CANDOR_* variables override it.
func singleProgramConfig(tool string, command, environ []string, settings config.Layer, strict bool) (*model.Config, error) {
	settings.Set("on-oom", "report", tool)
	if strict {
		settings.Set("preset", "none", config.StrictVariable)
	}
	source := ConfigSource(environ)
	source.File, source.Programs = settings, []config.ProgramSource{{Command: command, Main: true}}
	cfg, err := config.Resolve(source)
	if err != nil {
		return nil, err
	}
	cfg.Traits.AbandonLeftovers = strict
	cfg.Programs[0].Exit.KeepStopCode, cfg.Programs[0].Exit.KeepCode = true, strict
	return cfg, nil
}

// parseShortOptions calls apply for each option in letters, such as "we143" for -w -e 143, and returns the unused args.
// A letter in withValue takes a value: the rest of letters, or else the next of args.
func parseShortOptions(letters, withValue string, args []string, apply func(letter byte, value string) *EarlyExit) ([]string, *EarlyExit) {
	for letters != "" {
		letter, value := letters[0], ""
		letters = letters[1:]
		if strings.IndexByte(withValue, letter) >= 0 {
			value, letters = letters, ""
			if value == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
		}
		if exit := apply(letter, value); exit != nil {
			return nil, exit
		}
	}
	return args, nil
}
