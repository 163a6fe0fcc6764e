package conf

import (
	"errors"
	"fmt"
	"os"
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
	File          string // empty means the default places
	Help, Version bool
	settings      map[string]string // keys of [supervisord]
}

// ParseArgs reads the arguments that follow supervisord's name. Load checks their values.
func ParseArgs(args []string) (Args, error) {
	given, rest, err := Getopt(args, []Option{
		{'h', "help", false}, {'?', "help", false}, {'v', "version", false}, {'c', "configuration", true},
		{'n', "nodaemon", false}, {'s', "silent", false}, {'u', "user", true}, {'m', "umask", true},
		{'d', "directory", true}, {'l', "logfile", true}, {'y', "logfile_maxbytes", true},
		{'z', "logfile_backups", true}, {'e', "loglevel", true}, {'j', "pidfile", true},
		{'i', "identifier", true}, {'q', "childlogdir", true}, {'a', "minfds", true},
		{'k', "nocleanup", false}, {'t', "strip_ansi", false}, {0, "minprocs", true}, {0, "profile_options", true},
	})
	if err != nil {
		return Args{}, err
	}
	if len(rest) > 0 {
		return Args{}, errors.New("supervisord takes only options; name the file with -c")
	}
	parsed := Args{File: given["configuration"], Help: given["help"] != "", Version: given["version"] != "", settings: given}
	delete(given, "configuration")
	return parsed, nil
}

// Option describes a command-line option for Getopt.
type Option struct {
	Short    byte // 0 if there is none
	Long     string
	HasValue bool
}

// Getopt reads options as Python's getopt does: short ones may be bundled, long
// ones abbreviated, and the first other word ends them. The result is keyed by
// long name, and an option without a value reads "true".
func Getopt(args []string, options []Option) (given map[string]string, rest []string, err error) {
	given = map[string]string{}
	take := func(option Option, value string, attached bool) error {
		switch {
		case !option.HasValue && attached:
			return fmt.Errorf("--%s takes no value", option.Long)
		case !option.HasValue:
			value = "true"
		case !attached && len(args) == 0:
			return fmt.Errorf("--%s needs a value", option.Long)
		case !attached:
			value, args = args[0], args[1:]
		}
		given[option.Long] = value
		return nil
	}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		if long, ok := strings.CutPrefix(arg, "--"); ok {
			name, value, attached := strings.Cut(long, "=")
			option, err := longOption(options, name)
			if err == nil {
				err = take(option, value, attached)
			}
			if err != nil {
				return nil, nil, err
			}
			continue
		}
		for letters := arg[1:]; letters != ""; {
			option, err := shortOption(options, letters[0])
			letters = letters[1:]
			if err == nil {
				err = take(option, letters, option.HasValue && letters != "")
			}
			if err != nil {
				return nil, nil, err
			}
			if option.HasValue {
				break
			}
		}
	}
	return given, args, nil
}

func shortOption(options []Option, letter byte) (Option, error) {
	for _, option := range options {
		if option.Short == letter {
			return option, nil
		}
	}
	return Option{}, fmt.Errorf("-%c is not an option; -h lists them", letter)
}

func longOption(options []Option, name string) (Option, error) {
	var found Option
	ambiguous := false
	for _, option := range options {
		if option.Long == name {
			return option, nil
		}
		if strings.HasPrefix(option.Long, name) {
			ambiguous = ambiguous || found.Long != "" && found.Long != option.Long
			found = option
		}
	}
	if found.Long == "" || ambiguous {
		return Option{}, fmt.Errorf("--%s is not an option, or the start of just one; -h lists them", name)
	}
	return found, nil
}

var searchPath = []string{"supervisord.conf", "etc/supervisord.conf", "/etc/supervisord.conf", "/etc/supervisor/supervisord.conf"}

// Find returns the first of the default files that exists, or "".
func Find() string {
	for _, path := range searchPath {
		if _, err := os.Stat(path); err == nil {
			return path
		}
	}
	return ""
}
