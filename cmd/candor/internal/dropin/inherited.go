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

// A candor is nested if it descends from another, the outer candor, as when candor is PID 1 and also replaces the tini that the
// entry point runs. The nested candor inherits the outer candor's CANDOR_* variables.

// settingsKeptWhenNested are the settings that a nested candor obeys even if it has inherited their variables. The nested candor is
// the database's parent, so only it sees the exit status and sends the signals. It also writes a log of its own.
var settingsKeptWhenNested = []string{
	"preset", "ok-codes", "stop-codes", "oom-codes", "on-exit-zero", "watch-output", "server-log", "quote",
	"server", "on-crash", "stop-on", "stop-signal", "stop-timeout", "leftover-timeout", "lock-timeout", "log-format", "log-level",
}

// settingsRunByOuter are the readiness check, the liveness check and the command that runs before a stop. A preset (one database's
// defaults) may supply them. If a nested candor has inherited CANDOR_PRESET, or the setting's own variable such as CANDOR_READY, it
// turns that setting off, because the outer candor already runs the check or command.
var settingsRunByOuter = []string{"ready", "live", "pre-stop"}

// ConfigSource returns the CANDOR_* variables to obey when standing in for another tool. In a nested candor it omits
// those that the outer one acts on, so that no check, pre-stop command, restart or exit-code mapping happens twice.
func ConfigSource(environ []string) config.Source {
	outer := control.OuterPID()
	if outer == 0 {
		return config.Source{Environ: environ}
	}
	outerEnviron, err := os.ReadFile("/proc/" + strconv.Itoa(outer) + "/environ")
	if err != nil {
		return withoutInherited(environ, environ) // Assume that every variable is inherited.
	}
	return withoutInherited(environ, strings.Split(string(outerEnviron), "\x00"))
}

// withoutInherited returns environ without the inherited variables that only the outer candor should act on. outer is the outer
// candor's environment. A variable counts as inherited if it has the same value in environ and in outer.
func withoutInherited(environ, outer []string) config.Source {
	source := config.Source{Flags: config.Layer{}, Environ: slices.Clone(environ)}
	inherited := func(s *config.Setting) bool {
		value := model.Getenv(environ, s.Variable())
		return value != "" && value == model.Getenv(outer, s.Variable())
	}
	for s := range config.All {
		if !inherited(s) || slices.Contains(settingsKeptWhenNested, s.Name) {
			continue
		}
		// Keep a variable that turns a safeguard off, such as CANDOR_REQUIRE_SETUP=false, or the nested candor would apply the safeguard.
		if !s.IsOffForAll(s.Clean(model.Getenv(environ, s.Variable()))) {
			prefix := s.Variable() + "="
			source.Environ = slices.DeleteFunc(source.Environ, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
		}
	}
	for _, name := range settingsRunByOuter {
		s := config.Find(name)
		outerRunsIt := inherited(s) || inherited(config.Find("preset"))
		if outerRunsIt && model.Getenv(source.Environ, s.Variable()) == "" {
			source.Flags.Set(name, "none", "the outer candor")
		}
	}
	return source
}
