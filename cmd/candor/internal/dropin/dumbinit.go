package dropin

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

const dumbInitUsage = `Usage: dumb-init [OPTION...] COMMAND [ARG...]

This is candor standing in for dumb-init. CANDOR_* variables work here too; see candor --help.

  -c, --single-child   signal the command alone, and start no session; also DUMB_INIT_SETSID=0
  -r, --rewrite S:R    forward signal number S as R, or drop it if R is 0 (repeatable)
  -v, --verbose        log more; also DUMB_INIT_DEBUG=1
  -h, --help           print this text
  -V, --version        print the version`

type dumbInitOptions struct {
	command              []string
	singleChild, verbose bool
	rewrites             []string // The -r options as rules of candor's signal-map setting, such as "TERM=QUIT". A later rule wins.
	warnings             []string
}

// DumbInit returns the config for the arguments that follow dumb-init's name.
// Like dumb-init, it also changes candor's own working directory to /.
func DumbInit(args, environ []string) (*model.Config, error) {
	o, exit := parseDumbInit(args)
	if exit != nil {
		return nil, exit
	}
	settings := config.Layer{}
	newSession := !o.singleChild && model.Getenv(environ, "DUMB_INIT_SETSID") != "0"
	if newSession {
		settings.Set("signal-group", "true", "dumb-init")
		// In a new session the command's process group is orphaned, so SIGTSTP, SIGTTIN and SIGTTOU would not stop it. Send SIGSTOP.
		o.rewrites = append([]string{"TSTP=STOP", "TTIN=STOP", "TTOU=STOP"}, o.rewrites...)
	}
	if o.rewrites != nil {
		settings.Set("signal-map", strings.Join(o.rewrites, ","), "dumb-init -r")
	}
	if o.verbose || model.Getenv(environ, "DUMB_INIT_DEBUG") == "1" {
		settings.Set("log-level", "debug", "dumb-init -v")
	}
	strict, err := Strict(environ)
	if err != nil {
		return nil, err
	}
	cfg, err := singleProgramConfig("dumb-init", o.command, environ, settings, strict)
	if err != nil {
		return nil, err
	}
	cfg.Traits.SuspendAlong, cfg.Warnings = true, append(cfg.Warnings, o.warnings...)
	cfg.Programs[0].Traits.NewSession, cfg.Programs[0].Traits.SpawnCode = newSession, func(syscall.Errno) int { return 2 }
	// When the command ends, dumb-init sends the command's process group SIGTERM and exits at once. candor copies that only under
	// CANDOR_STRICT_COMPAT (strict). Otherwise it also waits for the processes that the command has left behind.
	cfg.Programs[0].Traits.TermGroupAtEnd = strict && newSession
	chdirToRoot(cfg)
	return cfg, nil
}

func parseDumbInit(args []string) (o dumbInitOptions, exit *EarlyExit) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		letters := args[0][1:]
		args = args[1:]
		if letters == "-" {
			break
		}
		if long, isLong := strings.CutPrefix(letters, "-"); isLong {
			letters = shortForm(long)
			if letters == "" {
				return o, usageError("dumb-init", "a long option is unknown, ambiguous or has a wrong value")
			}
		}
		args, exit = parseShortOptions(letters, "r", args, o.applyOption)
		if exit != nil {
			return o, exit
		}
	}
	o.command = args
	if len(args) == 0 {
		return o, usageError("dumb-init", "there is nothing to run; name a command, as in: dumb-init postgres")
	}
	return o, nil
}

// shortForm translates a long option or its abbreviation, such as "rewrite=15:3", into the short form, "r15:3".
// It returns "" if the option is unknown or ambiguous, or has a value that it cannot take.
func shortForm(long string) (letters string) {
	name, value, hasValue := strings.Cut(long, "=")
	for i, option := range []string{"single-child", "rewrite", "verbose", "help", "version"} {
		if !strings.HasPrefix(option, name) {
			continue
		}
		if letters != "" || hasValue && (option != "rewrite" || value == "") {
			return ""
		}
		letters = "crvhV"[i:i+1] + value
	}
	return letters
}

func (o *dumbInitOptions) applyOption(letter byte, value string) *EarlyExit {
	switch letter {
	case 'c':
		o.singleChild = true
	case 'v':
		o.verbose = true
	case 'r':
		return o.addRewrite(value)
	case 'h':
		return &EarlyExit{Text: dumbInitUsage}
	case 'V':
		return &EarlyExit{Text: "dumb-init v1.2.5 - candor " + model.Version()}
	default:
		return usageError("dumb-init", "-%c is not an option", letter)
	}
	return nil
}

func (o *dumbInitOptions) addRewrite(rule string) *EarlyExit {
	const signalBits = 5 // This makes ParseUint refuse a number over 31, as dumb-init does.
	fromText, toText, _ := strings.Cut(rule, ":")
	from, fromErr := strconv.ParseUint(fromText, 10, signalBits)
	to, toErr := strconv.ParseUint(toText, 10, signalBits)
	name := signals.Name(syscall.Signal(from))
	switch {
	case fromErr != nil || toErr != nil || from == 0:
		return usageError("dumb-init", "-r takes two signal numbers up to 31, like 15:3, or 15:0 to drop one")
	case !signals.Receivable(syscall.Signal(from)):
		if to != 0 {
			o.warnings = append(o.warnings, fmt.Sprintf("candor never forwards SIG%s, so its -r has no effect; send another signal", name))
		}
	case to == 0:
		o.rewrites = append(o.rewrites, name+"=none")
	default:
		o.rewrites = append(o.rewrites, name+"="+signals.Name(syscall.Signal(to)))
	}
	return nil
}

// chdirToRoot moves candor to /, so that it keeps no mount busy, and makes the command start in the original directory. It does
// nothing if a path setting or a health check may be relative to the original directory, or if the command might be unable to enter
// that directory, as when it runs as another user.
func chdirToRoot(cfg *model.Config) {
	p := cfg.Programs[0]
	relative := func(path string) bool { return path != "" && path != model.Off && !filepath.IsAbs(path) }
	if len(p.Checks) > 0 || slices.ContainsFunc([]string{p.Dir, cfg.StateDir, cfg.TerminationLog}, relative) {
		return
	}
	here, err := syscall.Getwd()
	if err != nil || here == "/" || p.User != nil || os.Chdir(here) != nil || os.Chdir("/") != nil {
		return
	}
	if p.Dir == "" {
		p.Dir = here
	}
}
