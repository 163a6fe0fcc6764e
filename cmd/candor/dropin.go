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

// standIn acts as another tool, if candor was called by its name or with it as the first argument.
func standIn(args []string) (code int, ok bool) {
	switch tool, rest := early.StandsInFor(args); tool {
	case early.Tini:
		return runInit(dropin.Tini, rest), true
	case early.DumbInit:
		return runInit(dropin.DumbInit, rest), true
	case early.Supervisord:
		code, err := supervisord.Run(rest, os.Environ(), superviseOnceRead())
		if err != nil {
			code = answer(err)
		}
		return code, true
	case early.Supervisorctl:
		return rpc.Supervisorctl(rest, os.Stdout, os.Stderr), true
	}
	return 0, false
}

func runInit(parse func(args, environ []string) (*model.Config, error), args []string) int {
	supervise := superviseOnceRead()
	cfg, err := parse(args, os.Environ())
	if err != nil {
		return answer(err)
	}
	return supervise(cfg)
}

// answer prints why nothing was started, and returns the exit code.
func answer(err error) int {
	a, ok := errors.AsType[*dropin.Answer](err)
	if !ok {
		return fail(err, config.BadSettingCode)
	}
	out := os.Stderr
	if a.Stdout {
		out = os.Stdout
	}
	fmt.Fprintln(out, strings.TrimSuffix(a.Text, "\n"))
	return a.Code
}

// explainFile replaces the YAML error for a --config that names supervisord's file.
func explainFile(err error, args []string) error {
	if _, file, _ := config.ParseArguments(args, os.Environ()); supervisord.IsItsFile(file) {
		return fmt.Errorf("%s looks like supervisord's file, and --config runs YAML; run it with: candor supervisord -c %[1]s", file)
	}
	return err
}
