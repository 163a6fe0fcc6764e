package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

var ErrHelp = errors.New("help was requested")

var ErrNoCommand = errors.New("there is nothing to run; put the command after --, as in: candor -- postgres")

// FromArguments builds the config from candor's own command line, which has flags and then either `-- COMMAND` or a --config file.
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
	// lastSwitch is the previous argument, if that was an on-or-off flag with no =VALUE.
	// It lets the error for `--signal-group true` suggest `--signal-group=true`.
	lastSwitch := ""
	for ; len(args) > 0 && args[0] != "--"; args = args[1:] {
		flag, value, hasValue := strings.Cut(strings.TrimSpace(args[0]), "=")
		name, isFlag := strings.CutPrefix(flag, "--")
		s := Find(name)
		switch {
		case flag == "-h" || flag == "--help":
			return source, "", ErrHelp
		case !isFlag || s == nil && name != "config":
			return source, "", badFlagError(flag, lastSwitch)
		case hasValue:
		case s != nil && s.Kind == Switch:
			value = "true"
		case len(args) < 2 || strings.HasPrefix(args[1], "--"):
			return source, "", fmt.Errorf("%s needs a value; see candor --help", flag)
		default:
			args = args[1:]
			value = args[0]
		}
		lastSwitch = ""
		if name == "config" {
			file = value
			continue
		}
		if s.Kind == Switch && !hasValue {
			lastSwitch = flag
		}
		source.Flags.setFromUser(s, value, "flag "+flag)
	}
	if len(args) > 1 {
		if args[1] == "" {
			return source, "", errors.New("the command after -- is an empty string; is a variable unset?")
		}
		source.Programs = []ProgramSource{{Command: args[1:], Main: true}}
	}
	return source, cmp.Or(trimAndUnquote(file), trimAndUnquote(model.Getenv(environ, ConfigVariable))), nil
}

// badFlagError says what is wrong with an argument before the --. It repeats only the
// argument's first word, since the rest may be a secret. lastSwitch is the on-or-off flag just before the argument, if any.
func badFlagError(argument, lastSwitch string) error {
	word := text.SafeLine(text.CommandName(argument), 50)
	_, switchErr := ParseSwitch(argument)
	switch {
	case lastSwitch != "" && switchErr == nil:
		return fmt.Errorf("%s takes its value after an equals sign; write %[1]s=%s", lastSwitch, argument)
	case LooksLikeFlag(argument) && !strings.HasPrefix(argument, "-"):
		return fmt.Errorf("%s begins with a typographic dash or a quote; type it again, beginning with two hyphens", word)
	case !strings.HasPrefix(argument, "-"):
		return fmt.Errorf("unexpected argument %q; the command goes after --, as in: candor [flags] -- postgres", word)
	case strings.HasPrefix(argument, "--") && strings.ContainsFunc(argument, unicode.IsSpace):
		return fmt.Errorf("%s and what follows it came as one argument; make each word an argument of its own, "+
			`as in ["--preset", "postgres", "--", "postgres"]`, word)
	}
	meant, _ := suggest(word, settingNames("config"))
	if !strings.HasPrefix(word, "--") && Find(word[1:]) == nil {
		word = word[:min(2, len(word))] // The rest may be a value, as in -pSECRET.
	}
	return fmt.Errorf("unknown flag %s; did you mean --%s? candor --help lists them all", word, meant)
}

// LooksLikeFlag reports whether an argument begins with a dash, even a typographic one or one after a space or a quote.
func LooksLikeFlag(argument string) bool {
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(argument, " \t\"'"))
	return strings.ContainsRune("-–—", first)
}
