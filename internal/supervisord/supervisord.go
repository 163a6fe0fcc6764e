// Package supervisord is candor as supervisord: it turns that tool's file into a
// config, and serves its log files and its XML-RPC while the programs run.
package supervisord

import (
	"errors"
	"fmt"
	"time"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/dropin"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/nesting"
	"github.com/candor-init/candor/internal/supervisord/conf"
	"github.com/candor-init/candor/internal/version"
)

// badFileCode is supervisord's exit code for whatever keeps it from starting.
const badFileCode = 2

// settingError is a fault in a CANDOR_* variable, which exits as it does in every mode.
type settingError struct{ error }

// Run reads the arguments that follow supervisord's name, and returns the code that supervise does.
func Run(arguments, environ []string, supervise func(*model.Config) int) (int, error) {
	args, err := conf.ParseArgs(arguments)
	switch {
	case err == nil && args.Help:
		return 0, &dropin.Answer{Stdout: true, Text: conf.Usage}
	case err == nil && args.Version:
		return 0, &dropin.Answer{Stdout: true, Text: versionText()}
	}
	var f *frontend
	if err == nil {
		f, err = prepare(args, nesting.Source(environ), environ)
	}
	if err != nil {
		code := badFileCode
		if _, ok := errors.AsType[settingError](err); ok {
			code = config.BadSettingCode
		}
		if strict, _ := dropin.Strict(environ); !strict {
			nesting.ReportRefusal("supervisord", err, code)
		}
		return 0, &dropin.Answer{Code: code, Text: "candor as supervisord: " + err.Error()}
	}
	code := supervise(f.Config)
	f.logs.closeOwn(time.Now().Add(logGrace))
	return code, nil
}

func prepare(args conf.Args, source config.Source, environ []string) (*frontend, error) {
	plan, err := load(args, source, environ)
	if err != nil {
		return nil, err
	}
	if len(plan.Config.Programs) == 0 {
		return nil, fmt.Errorf("%s has no [program:x] section, and candor has no reload that could bring one; add one, or check [include]", plan.file.File)
	}
	return open(plan)
}

// versionText starts with the release whose behaviour candor follows, since scripts compare it.
func versionText() string { return "4.2.5+candor." + version.String() }
