package dropin

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/control"
	"github.com/candor-init/candor/internal/process"
)

// LeaveToOuter drops the variables that an outer candor has too and already acts
// on, so that no check, hook, restart or mapping happens twice.
func LeaveToOuter(environ []string) config.Source {
	outer := control.Outer()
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
	// Only the database's parent sees its exit status, and sends it a signal.
	needed := []string{
		"preset", "ok-codes", "stop-codes", "oom-codes", "on-exit-zero",
		"stop-on", "stop-signal", "stop-timeout", "leftover-timeout", "log-format", "log-level",
	}
	source := config.Source{Flags: config.Layer{}, Environ: slices.Clone(environ)}
	inherited := func(s *config.Setting) bool {
		value := process.Getenv(environ, s.Variable())
		return value != "" && value == process.Getenv(outer, s.Variable())
	}
	for s := range config.All {
		if inherited(s) && !slices.Contains(needed, s.Name) {
			source.Environ = slices.DeleteFunc(source.Environ, func(entry string) bool { return strings.HasPrefix(entry, s.Variable()+"=") })
		}
	}
	if inherited(config.Find("preset")) {
		for _, name := range []string{"ready", "live", "pre-stop"} {
			if process.Getenv(source.Environ, config.Find(name).Variable()) == "" {
				source.Flags.Set(name, "none", "the outer candor")
			}
		}
	}
	return source
}
