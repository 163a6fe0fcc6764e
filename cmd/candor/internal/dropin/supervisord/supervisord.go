// Package supervisord lets candor stand in for supervisord. Start reading at [Run].
//
// Before any program starts, package conf parses supervisord's file, and plan.go turns the result into candor's
// config. That includes choosing the main programs (mainprogram.go): those whose end ends the container.
//
// While the programs run, the front end (frontend.go) provides what supervisord would: its process states
// (states.go), log files (logs.go), event listeners (event_hub.go) and XML-RPC interface (backend.go, package rpc).
//
// In supervisord's terms, a [program:x] section defines one or more processes, each of which is one program to the rest
// of candor. A group is the processes that are added and removed together. An event listener is a process that
// is told of events, such as another's exit, on its stdin. The activity log is supervisord's own log.
package supervisord

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
)

// startFailureCode is supervisord's exit code for any error that keeps it from starting.
const startFailureCode = 2

// settingError is an error in one of candor's own settings, such as a CANDOR_* variable. For such an error, candor exits with
// config.BadSettingCode instead of startFailureCode.
type settingError struct{ error }

// Run acts as supervisord, given the arguments that follow that name. It builds a config, calls
// supervise to run the programs, and returns supervise's exit code. An error is always a *dropin.EarlyExit.
func Run(arguments, environ []string, supervise func(*model.Config) int) (int, error) {
	arguments, detached := cutDetachedFlag(arguments)
	code, err := run(arguments, environ, detached, supervise)
	if _, isEarlyExit := errors.AsType[*dropin.EarlyExit](err); isEarlyExit || err == nil {
		return code, err
	}
	code = startFailureCode
	if _, ok := errors.AsType[settingError](err); ok {
		code = config.BadSettingCode
	}
	if strict, _ := dropin.Strict(environ); !strict && !detached {
		control.ReportStartFailure("supervisord", err, code)
	}
	// detached means that this is the background copy of candor. Its stdout is a pipe to its parent, which prints the error.
	return 0, &dropin.EarlyExit{Code: code, Stdout: detached, Text: "candor as supervisord: " + err.Error()}
}

// run does the work of Run. detached is true in the background copy of candor that launchDaemon starts.
func run(arguments, environ []string, detached bool, supervise func(*model.Config) int) (int, error) {
	args, err := conf.ParseArgs(arguments)
	switch {
	case err != nil:
		return 0, err
	case args.Help:
		return 0, &dropin.EarlyExit{Stdout: true, Text: conf.Usage}
	case args.Version:
		return 0, &dropin.EarlyExit{Stdout: true, Text: versionText()}
	}
	pl, err := newPlanner(args, dropin.ConfigSource(environ), environ)
	if err != nil {
		return 0, err
	}
	file, err := conf.Load(args, environ)
	if err != nil {
		return 0, err
	}
	pl.args.File = file.File
	pl.isDaemon = detached || !file.Daemon.NoDaemon && !mustStayInForeground()
	pl.exitUnnoticed = pl.isDaemon && control.OuterPID() == 0
	if detached {
		pl.autoLogSuffix = randomLogSuffix()
	}
	plan, err := pl.plan(file)
	if err != nil {
		return 0, err
	}
	if pl.isDaemon && !detached {
		return launchDaemon(plan)
	}
	if pl.isDaemon && !plan.Config.Traits.ReportToOuter {
		// A candor connects to an ancestor candor only at its start, and this one will not. So no ancestor will end the container
		// when this candor exits, even if a later `supervisorctl reload` finds a main program.
		pl.exitUnnoticed = true
	}
	f, err := newFrontend(pl, plan)
	if err != nil {
		return 0, err
	}
	code := supervise(plan.Config)
	f.closeActivityLog()
	return code, nil
}

// versionText starts with the supervisord release whose behaviour candor follows, since scripts compare versions.
func versionText() string { return "4.2.5+candor." + model.Version() }

// Load translates a supervisord file into candor's config, under the flags and variables of source. It starts nothing.
func Load(path string, source config.Source) (*Plan, error) {
	pl, err := newPlanner(conf.Args{File: path}, source, source.Environ)
	if err != nil {
		return nil, err
	}
	return pl.load()
}

// IsConfigFile reports whether a file is in supervisord's INI format and not in candor's YAML, which never begins with [ or ;.
func IsConfigFile(path string) bool {
	for line := range firstLines(path) {
		if line = strings.TrimLeft(line, "\ufeff \t"); line != "" && line[0] != '#' {
			return line[0] == '[' || line[0] == ';'
		}
	}
	return false
}

// firstLines yields the lines of a file's first MiB. It yields nothing for a pipe, which can be read only once.
func firstLines(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return
		}
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		for lines := bufio.NewScanner(io.LimitReader(file, 1<<20)); lines.Scan(); {
			if !yield(lines.Text()) {
				return
			}
		}
	}
}
