package dropin

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/model"
)

// keptByParent names the settings that only the database's own parent can act on, since
// it alone sees the exit status and sends the signals, and those that shape its log.
var keptByParent = []string{
	"preset", "ok-codes", "stop-codes", "oom-codes", "on-exit-zero", "watch-output", "server-log", "quote",
	"server", "on-crash", "stop-on", "stop-signal", "stop-timeout", "leftover-timeout", "lock-timeout", "log-format", "log-level",
}

// leftOfPreset names the parts of a preset that the outer candor performs, if it has the preset's variable or theirs.
var leftOfPreset = []string{"ready", "live", "pre-stop"}

// Source returns the variables that a drop-in mode should read, so that no check, hook, restart or mapping happens twice.
func Source(environ []string) config.Source {
	outer := control.OuterPID()
	if outer == 0 {
		return config.Source{Environ: environ}
	}
	theirs, err := os.ReadFile("/proc/" + strconv.Itoa(outer) + "/environ")
	if err != nil {
		return withoutInherited(environ, environ)
	}
	return withoutInherited(environ, strings.Split(string(theirs), "\x00"))
}

func withoutInherited(environ, outer []string) config.Source {
	source := config.Source{Flags: config.Layer{}, Environ: slices.Clone(environ)}
	inherited := func(s *config.Setting) bool {
		value := model.Getenv(environ, s.Variable())
		return value != "" && value == model.Getenv(outer, s.Variable())
	}
	for s := range config.All {
		if inherited(s) && !slices.Contains(keptByParent, s.Name) && !s.IsOffForAll(s.Clean(model.Getenv(environ, s.Variable()))) {
			source.Environ = slices.DeleteFunc(source.Environ, func(entry string) bool { return strings.HasPrefix(entry, s.Variable()+"=") })
		}
	}
	for _, name := range leftOfPreset {
		if s := config.Find(name); (inherited(s) || inherited(config.Find("preset"))) && model.Getenv(source.Environ, s.Variable()) == "" {
			source.Flags.Set(name, "none", "the outer candor")
		}
	}
	return source
}
