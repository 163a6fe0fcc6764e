package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/text"
)

// The variables that are not settings.
const (
	ConfigVariable = variablePrefix + "CONFIG"
	MainVariable   = variablePrefix + "MAIN"
	StrictVariable = variablePrefix + "STRICT_COMPAT"
)

const variablePrefix = "CANDOR_"

func variableFor(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

func readEnvironment(environ []string) (layer Layer, warnings []string) {
	layer = Layer{}
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		if !hasOurPrefix(variable) || strings.TrimSpace(value) == "" {
			continue
		}
		name := strings.ToLower(strings.ReplaceAll(variable[len(variablePrefix):], "_", "-"))
		switch s := Find(name); {
		case s == nil || s.Variable() != variable:
			if meant := misspelt(variable, value); meant != "" {
				warnings = append(warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s?", showVariable(variable), meant))
			}
		case s.Repeatable:
			for line := range strings.Lines(value) {
				layer.setTyped(s, line, variable)
			}
		default:
			layer.setTyped(s, value, variable)
		}
	}
	return layer, warnings
}

// hasOurPrefix ignores case, so that candor_preset gets a warning.
func hasOurPrefix(variable string) bool {
	return len(variable) > len(variablePrefix) && strings.EqualFold(variable[:len(variablePrefix)], variablePrefix)
}

// misspelt returns the variable that an unknown one was probably meant to be, or "".
// An unknown one is never an error: images set CANDOR_VERSION, and Kubernetes injects
// CANDOR_PORT, CANDOR_LIVE_SERVICE_HOST and more for Services with names like those.
func misspelt(variable, value string) string {
	injected := strings.Contains(value, "://") && strings.HasSuffix(variable, "_PORT") ||
		strings.Contains(variable, "_SERVICE_") || strings.Contains(variable, "_PORT_")
	if injected || slices.Contains([]string{ConfigVariable, MainVariable, StrictVariable}, variable) {
		return ""
	}
	name, likely := suggest(variable[len(variablePrefix):], append(names(Container, Shared, Own), "config", "main", "strict-compat"))
	if !likely {
		return ""
	}
	return variableFor(name)
}

// showVariable quotes a name with a space in it, as NAME = VALUE in an env file makes.
func showVariable(variable string) string {
	if shown := text.Line(variable, 100); shown == variable {
		return shown
	}
	return fmt.Sprintf("%.100q", variable)
}
