// Package supervisord is candor as supervisord: it turns that tool's file into a
// config, and serves its log files and its XML-RPC while the programs run.
package supervisord

import (
	"errors"

	"github.com/candor-init/candor/cmd/candor/internal/dropin"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
)

// badFileCode is supervisord's exit code for whatever keeps it from starting.
const badFileCode = 2

// settingError is a fault in a CANDOR_* variable, which exits as it does in every mode.
type settingError struct{ error }

// Run reads the arguments that follow supervisord's name, and returns the code that supervise does.
func Run(arguments, environ []string, supervise func(*model.Config) int) (int, error) {
	arguments, detached := cutDetachedFlag(arguments)
	args, err := conf.ParseArgs(arguments)
	switch {
	case err == nil && args.Help:
		return 0, &dropin.Answer{Stdout: true, Text: conf.Usage}
	case err == nil && args.Version:
		return 0, &dropin.Answer{Stdout: true, Text: versionText()}
	}
	code := 0
	if err == nil {
		code, err = run(args, environ, detached, supervise)
	}
	if err == nil {
		return code, nil
	}
	code = badFileCode
	if _, ok := errors.AsType[settingError](err); ok {
		code = config.BadSettingCode
	}
	if strict, _ := dropin.Strict(environ); !strict && !detached {
		control.ReportRefusal("supervisord", err, code)
	}
	return 0, &dropin.Answer{Code: code, Stdout: detached, Text: "candor as supervisord: " + err.Error()}
}

func run(args conf.Args, environ []string, detached bool, supervise func(*model.Config) int) (int, error) {
	r, err := newRequest(args, dropin.Source(environ), environ)
	if err != nil {
		return 0, err
	}
	file, err := conf.Load(args, environ)
	if err != nil {
		return 0, err
	}
	r.args.File = file.File
	r.detached = detached || !file.Daemon.NoDaemon && !mustStayInForeground()
	r.unwatched = r.detached && control.OuterPID() == 0
	if detached {
		r.logSuffix = newLogSuffix()
	}
	plan, err := r.plan(file)
	if err != nil {
		return 0, err
	}
	if r.detached && !detached {
		return launchDaemon(plan)
	}
	r.unwatched = r.unwatched || r.detached && !plan.Config.Traits.ReportToOuter // for a reload
	f, err := open(r, plan)
	if err != nil {
		return 0, err
	}
	code := supervise(plan.Config)
	f.finish()
	return code, nil
}

// versionText starts with the release whose behaviour candor follows, since scripts compare it.
func versionText() string { return "4.2.5+candor." + model.Version() }
