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

// innerSettings names the settings that a nested candor applies even if the outer candor has the same variable.
// Only the database's own parent sees its exit status and sends it signals, and each candor writes its own log.
var innerSettings = []string{
	"preset", "ok-codes", "stop-codes", "oom-codes", "on-exit-zero", "watch-output", "server-log", "quote",
	"server", "on-crash", "stop-on", "stop-signal", "stop-timeout", "leftover-timeout", "lock-timeout", "log-format", "log-level",
}

// outerPresetSettings names the settings of a preset that a nested candor turns off, because the outer candor runs them.
// That is so if the outer candor has the same CANDOR_PRESET, or the same variable for the setting itself.
var outerPresetSettings = []string{"ready", "live", "pre-stop"}

// ConfigSource returns the CANDOR_* variables that a drop-in mode should read. Below another candor it omits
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

// withoutInherited returns environ less the settings that are left to an outer candor whose environment is outer.
func withoutInherited(environ, outer []string) config.Source {
	source := config.Source{Flags: config.Layer{}, Environ: slices.Clone(environ)}
	inherited := func(s *config.Setting) bool {
		value := model.Getenv(environ, s.Variable())
		return value != "" && value == model.Getenv(outer, s.Variable())
	}
	for s := range config.All {
		if !inherited(s) || slices.Contains(innerSettings, s.Name) {
			continue
		}
		// A variable that turns a safeguard off, such as CANDOR_REQUIRE_SETUP=false, has to reach both candors.
		if !s.IsOffForAll(s.Clean(model.Getenv(environ, s.Variable()))) {
			prefix := s.Variable() + "="
			source.Environ = slices.DeleteFunc(source.Environ, func(entry string) bool { return strings.HasPrefix(entry, prefix) })
		}
	}
	for _, name := range outerPresetSettings {
		s := config.Find(name)
		outerRunsIt := inherited(s) || inherited(config.Find("preset"))
		if outerRunsIt && model.Getenv(source.Environ, s.Variable()) == "" {
			source.Flags.Set(name, "none", "the outer candor")
		}
	}
	return source
}
