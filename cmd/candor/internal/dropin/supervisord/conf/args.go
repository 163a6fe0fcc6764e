package conf

import (
	"errors"
	"fmt"
	"strings"
)

// Usage is the help text for supervisord's command line.
const Usage = `Usage: supervisord [OPTION...]

This is candor standing in for supervisord. Without -n or nodaemon=true it goes into
the background, unless it is PID 1 or an init has started it.

  -c, --configuration FILE      the file to read
  -n, --nodaemon                as nodaemon=true
  -s, --silent                  log errors only
  -u, --user USER               the user to become
  -m, --umask OCTAL             the umask, unless -n is given
  -d, --directory DIR           the working directory, unless -n is given
  -l, --logfile FILE            a file for a copy of candor's own log
  -y, --logfile_maxbytes SIZE   the size at which that file is rotated
  -z, --logfile_backups N       how many old files are kept
  -e, --loglevel LEVEL          critical, error, warn, info, debug, trace or blather
  -j, --pidfile FILE            the file for candor's pid
  -i, --identifier NAME         the server's name in events
  -q, --childlogdir DIR         where a daemon keeps AUTO logs
  -a, --minfds N                the lowest acceptable limit on open files
  -v, --version                 print the version
  -h, --help                    print this text

Accepted, with a warning and no effect: -k, -t, --minprocs, --profile_options.
`

// Args is supervisord's command line.
type Args struct {
	File          string // The value of -c; empty means the default paths.
	Help, Version bool
	overrides     map[string]string // The other options by long name. Each overrides the [supervisord] key of that name.
}

// ParseArgs parses the arguments that follow supervisord's name. Load validates their values.
func ParseArgs(args []string) (Args, error) {
	given, rest, err := Getopt(args, []Option{
		{"h?", "help", false}, {"v", "version", false}, {"c", "configuration", true},
		{"n", "nodaemon", false}, {"s", "silent", false}, {"u", "user", true}, {"m", "umask", true},
		{"d", "directory", true}, {"l", "logfile", true}, {"y", "logfile_maxbytes", true},
		{"z", "logfile_backups", true}, {"e", "loglevel", true}, {"j", "pidfile", true},
		{"i", "identifier", true}, {"q", "childlogdir", true}, {"a", "minfds", true},
		{"k", "nocleanup", false}, {"t", "strip_ansi", false}, {"", "minprocs", true}, {"", "profile_options", true},
	})
	if err != nil {
		return Args{}, err
	}
	if len(rest) > 0 {
		return Args{}, errors.New("supervisord takes only options; name the file with -c")
	}
	parsed := Args{File: given["configuration"], Help: given["help"] != "", Version: given["version"] != "", overrides: given}
	delete(given, "configuration")
	return parsed, nil
}

// Option describes a command-line option for Getopt.
type Option struct {
	Letters  string // Each letter is a short form of the option.
	Long     string
	HasValue bool
}

// Getopt parses options as Python's getopt does: short ones may be bundled, long ones may be
// abbreviated, and the first word that is no option ends them. The result is keyed by
// long name, and an option that takes no value maps to "true".
func Getopt(args []string, options []Option) (given map[string]string, rest []string, err error) {
	given = map[string]string{}
	bundle := "" // The letters that remain to be parsed in a word of short options, such as -ns.
	for bundle != "" || len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		var option Option
		value, attached := "", false // A value is attached if it is in the same word as its option.
		switch {
		case bundle != "":
			option, err = findShortOption(options, bundle[0])
			bundle = bundle[1:]
			if option.HasValue {
				value, attached, bundle = bundle, bundle != "", ""
			}
		case args[0] == "--":
			return given, args[1:], nil
		case args[0][1] == '-':
			var name string
			name, value, attached = strings.Cut(args[0][2:], "=")
			option, err = findLongOption(options, name)
			args = args[1:]
		default:
			bundle, args = args[0][1:], args[1:]
			continue
		}
		switch {
		case err != nil:
			return nil, nil, err
		case !option.HasValue && attached:
			return nil, nil, fmt.Errorf("--%s takes no value", option.Long)
		case !option.HasValue:
			value = "true"
		case !attached && len(args) == 0:
			return nil, nil, fmt.Errorf("--%s needs a value", option.Long)
		case !attached:
			value, args = args[0], args[1:]
		}
		given[option.Long] = value
	}
	return given, args, nil
}

func findShortOption(options []Option, letter byte) (Option, error) {
	for _, option := range options {
		if strings.IndexByte(option.Letters, letter) >= 0 {
			return option, nil
		}
	}
	return Option{}, fmt.Errorf("-%c is not an option; -h lists them", letter)
}

// findLongOption returns the option that has the name, or else the only one whose name begins with it.
func findLongOption(options []Option, name string) (Option, error) {
	var matches []Option
	for _, option := range options {
		if option.Long == name {
			return option, nil
		}
		if strings.HasPrefix(option.Long, name) {
			matches = append(matches, option)
		}
	}
	if len(matches) != 1 {
		return Option{}, fmt.Errorf("--%s is not an option, or the start of just one; -h lists them", name)
	}
	return matches[0], nil
}
