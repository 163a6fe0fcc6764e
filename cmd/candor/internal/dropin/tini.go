package dropin

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
)

const tiniUsage = `Usage: tini [OPTION...] [--] COMMAND [ARG...]

This is candor standing in for tini. CANDOR_* variables work here too; see candor --help.

  -e CODE     exit 0 in place of CODE; 143 and 130 only after a requested stop (repeatable)
  -g          signal the command's whole process group; also TINI_KILL_PROCESS_GROUP
  -p SIGNAME  receive this signal, like SIGKILL, when the parent dies
  -s          adopt orphans when not PID 1, which candor always does
  -v          log more; also TINI_VERBOSITY
  -w          warn of each orphan that is reaped
  -l          name the licence
  -h          print this text
  --version   print the version`

type tiniOptions struct {
	command           []string
	signalGroup       bool           // -g
	logOrphans        bool           // -w
	verbosity         int            // -v
	parentDeathSignal syscall.Signal // -p
	codesMappedToZero []int          // -e
}

// Tini returns the config for the arguments that follow tini's name. It also sets the parent-death signal that -p asks for.
func Tini(args, environ []string) (*model.Config, error) {
	if len(args) == 1 && args[0] == "--version" {
		return nil, &EarlyExit{Stdout: true, Text: "tini version 0.19.0 - candor " + model.Version()}
	}
	// Built with glibc, tini also takes options that follow the command's name; built with musl, it does not. So try glibc's
	// rule first, and then musl's: `tini sh -c x` must have been written for musl, since -c is not an option of tini's.
	o, exit := parseTini(args, !isSet(environ, "POSIXLY_CORRECT"))
	if exit != nil && exit.Code != 0 {
		o, exit = parseTini(args, false)
	}
	if exit != nil {
		return nil, exit
	}
	strict, err := Strict(environ)
	if err != nil {
		return nil, err
	}
	cfg, err := singleProgramConfig("tini", o.command, environ, o.settings(environ, strict), strict)
	if err != nil {
		return nil, err
	}
	cfg.Traits.LogOrphans, cfg.Programs[0].Traits.SpawnCode = o.logOrphans, tiniSpawnCode
	if o.parentDeathSignal != 0 && setParentDeathSignal(o.parentDeathSignal) != nil {
		return nil, &EarlyExit{Code: 1, Text: "candor as tini: the kernel refuses a parent-death signal; remove -p"}
	}
	return cfg, nil
}

// parseTini parses tini's arguments. With permute, options may also follow the command's name, as in GNU getopt.
func parseTini(args []string, permute bool) (o tiniOptions, exit *EarlyExit) {
	o.verbosity = 1
	for len(args) > 0 && (permute || o.command == nil) {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		if len(word) < 2 || word[0] != '-' {
			o.command = append(o.command, word)
			continue
		}
		args, exit = parseShortOptions(word[1:], "ep", args, o.applyOption)
		if exit != nil {
			return o, exit
		}
	}
	o.command = append(o.command, args...)
	if len(o.command) == 0 {
		return o, usageError("tini", "there is nothing to run; name a command, as in: tini -- postgres")
	}
	return o, nil
}

func (o *tiniOptions) applyOption(letter byte, value string) *EarlyExit {
	switch letter {
	case 's': // -s asks tini to adopt orphans, which candor always does.
	case 'g':
		o.signalGroup = true
	case 'w':
		o.logOrphans = true
	case 'v':
		o.verbosity++
	case 'e':
		code, err := strconv.ParseUint(value, 10, 8)
		if err != nil {
			return usageError("tini", "-e takes an exit code from 0 to 255")
		}
		o.codesMappedToZero = append(o.codesMappedToZero, int(code))
	case 'p':
		o.parentDeathSignal, _ = signals.Parse(value)
		if o.parentDeathSignal == 0 || value != "SIG"+signals.Name(o.parentDeathSignal) {
			return usageError("tini", "-p takes a signal's full name, like SIGKILL")
		}
	case 'h':
		return &EarlyExit{Stdout: true, Text: tiniUsage}
	case 'l':
		return &EarlyExit{Stdout: true, Text: "This is candor standing in for tini, under the Apache License, Version 2.0."}
	default:
		return usageError("tini", "-%c is not an option", letter)
	}
	return nil
}

func (o *tiniOptions) settings(environ []string, strict bool) config.Layer {
	settings := config.Layer{}
	// Like tini, forward neither the signals of a program fault, such as SIGSEGV, nor SIGTTIN and SIGTTOU.
	settings.Set("signal-map", "ILL=none,TRAP=none,ABRT=none,BUS=none,FPE=none,SEGV=none,SYS=none,TTIN=none,TTOU=none", "tini")
	if o.signalGroup || isSet(environ, "TINI_KILL_PROCESS_GROUP") {
		settings.Set("signal-group", "true", "tini -g")
	}
	verbosity := o.verbosity
	if isSet(environ, "TINI_VERBOSITY") {
		verbosity, _ = strconv.Atoi(model.Getenv(environ, "TINI_VERBOSITY")) // As in tini, a value that is no number counts as 0.
	}
	if verbosity < 1 {
		settings.Set("log-level", "error", "TINI_VERBOSITY")
	} else if verbosity > 1 {
		settings.Set("log-level", "debug", "tini -v")
	}
	// tini -e CODE turns that exit code into 0. Unless CANDOR_STRICT_COMPAT is on (strict), candor does so for 143 and 130 only if
	// the container was asked to stop, so that a command killed by a stray SIGTERM or SIGINT still counts as failed.
	var afterStop, always []string
	for _, code := range o.codesMappedToZero {
		afterStop = append(afterStop, strconv.Itoa(code))
		if strict || code != 128+int(syscall.SIGTERM) && code != 128+int(syscall.SIGINT) {
			always = append(always, strconv.Itoa(code)+"=0")
		}
	}
	if afterStop != nil {
		settings.Set("stop-codes", strings.Join(afterStop, ","), "tini -e")
	}
	if always != nil {
		settings.Set("exit-map", strings.Join(always, ","), "tini -e")
	}
	return settings
}

func isSet(environ []string, name string) bool {
	return slices.ContainsFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// tiniSpawnCode returns tini's exit code for a command that cannot be executed.
func tiniSpawnCode(errno syscall.Errno) int {
	switch errno {
	case syscall.ENOENT:
		return 127
	case syscall.EACCES:
		return 126
	}
	return 1
}

// setParentDeathSignal has the kernel send candor sig when its parent dies. The kernel keeps this setting per thread, so a
// goroutine locks itself to a thread, calls prctl, and blocks for ever to keep that thread alive.
func setParentDeathSignal(sig syscall.Signal) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		result <- unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(sig), 0, 0, 0)
		select {}
	}()
	return <-result
}
