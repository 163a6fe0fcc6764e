package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/cmd/candor/internal/early"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
)

// runDropIn acts as another tool, such as tini, if candor was called by that tool's name or has the name as its first argument.
func runDropIn(args []string) (code int, ok bool) {
	switch tool, rest := early.StandsInFor(args); tool {
	case early.Tini:
		return runAsInit(dropin.Tini, rest), true
	case early.DumbInit:
		return runAsInit(dropin.DumbInit, rest), true
	case early.Supervisord:
		code, err := supervisord.Run(rest, os.Environ(), prepareToSupervise())
		if err != nil {
			code = reportNotStarted(err)
		}
		return code, true
	case early.Supervisorctl:
		return rpc.Supervisorctl(rest, os.Stdout, os.Stderr), true
	}
	return 0, false
}

func runAsInit(parse func(args, environ []string) (*model.Config, error), args []string) int {
	supervise := prepareToSupervise()
	cfg, err := parse(args, os.Environ())
	if err != nil {
		return reportNotStarted(err)
	}
	return supervise(cfg)
}

// reportNotStarted prints why candor, acting as another tool such as tini, started no program: a usage error, say, or the text that
// --help asks for. It returns the exit code.
func reportNotStarted(err error) int {
	exit, ok := errors.AsType[*dropin.EarlyExit](err)
	if !ok {
		return fail(err, config.BadSettingCode)
	}
	out := os.Stderr
	if exit.Stdout {
		out = os.Stdout
	}
	fmt.Fprintln(out, strings.TrimSuffix(exit.Text, "\n"))
	return exit.Code
}

// hintAtSupervisord replaces the YAML error with a hint if --config names a supervisord configuration file.
func hintAtSupervisord(err error, args []string) error {
	if _, file, _ := config.ParseArguments(args, os.Environ()); supervisord.IsConfigFile(file) {
		return fmt.Errorf("%s looks like supervisord's file, and --config runs YAML; run it with: candor supervisord -c %[1]s", file)
	}
	return err
}
