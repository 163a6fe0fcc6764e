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

// A nested candor is one that has another, the outer candor, among its ancestors, and so inherits that one's CANDOR_* variables.

// settingsKeptWhenNested apply in a nested candor even if inherited, because only the
// database's own parent sees its exit status and sends it signals, and each candor writes its own log.
var settingsKeptWhenNested = []string{
	"preset", "ok-codes", "stop-codes", "oom-codes", "on-exit-zero", "watch-output", "server-log", "quote",
	"server", "on-crash", "stop-on", "stop-signal", "stop-timeout", "leftover-timeout", "lock-timeout", "log-format", "log-level",
}

// settingsRunByOuter are the checks and the command that a preset (one database's defaults) may supply. A nested candor turns
// each off if it has inherited CANDOR_PRESET or that setting's own variable, because the outer candor then runs it.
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

// withoutInherited drops the variables left to the outer candor. One is inherited if environ and outer give it the same value.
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
		// A variable that turns a safeguard off, such as CANDOR_REQUIRE_SETUP=false, has to reach both candors.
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
