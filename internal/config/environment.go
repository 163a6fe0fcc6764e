package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/text"
)

// These variables begin with CANDOR_, but are not ordinary settings: they have no row in table.go, and other code reads them.
const (
	ConfigVariable = variablePrefix + "CONFIG"        // the config file's path, like --config
	MainVariable   = variablePrefix + "MAIN"          // names the programs in supervisord.conf whose exit ends the container
	StrictVariable = variablePrefix + "STRICT_COMPAT" // when candor replaces a tool such as tini, imitate that tool strictly
)

const variablePrefix = "CANDOR_"

func variableFor(name string) string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
}

// readEnvironment returns the settings that variables give, and a warning for each variable that looks misspelt.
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
			if meant := intendedVariable(variable, value); meant != "" {
				warnings = append(warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s?", quoteIfOdd(variable), meant))
			}
		case s.Repeatable:
			for line := range strings.Lines(value) {
				layer.setFromUser(s, line, variable)
			}
		default:
			layer.setFromUser(s, value, variable)
		}
	}
	return layer, warnings
}

// hasOurPrefix reports whether a variable's name begins with CANDOR_. It ignores case, so that candor_preset gets a misspelling warning.
func hasOurPrefix(variable string) bool {
	return len(variable) > len(variablePrefix) && strings.EqualFold(variable[:len(variablePrefix)], variablePrefix)
}

// intendedVariable returns the variable that an unknown one was probably meant to be, or "".
// An unknown variable is never an error: images set CANDOR_VERSION, and Kubernetes injects
// CANDOR_PORT, CANDOR_LIVE_SERVICE_HOST and more if there is a Service called candor or candor-live.
func intendedVariable(variable, value string) string {
	injected := strings.Contains(value, "://") && strings.HasSuffix(variable, "_PORT") ||
		strings.Contains(variable, "_SERVICE_") || strings.Contains(variable, "_PORT_")
	if injected || slices.Contains([]string{ConfigVariable, MainVariable, StrictVariable}, variable) {
		return ""
	}
	name, likely := suggest(variable[len(variablePrefix):], settingNames("config", "main", "strict-compat"))
	if !likely {
		return ""
	}
	return variableFor(name)
}

// quoteIfOdd quotes a variable's name if it is unfit to print as it is. For example, `NAME = VALUE` in an env file gives the name "NAME ".
func quoteIfOdd(variable string) string {
	if text.SafeLine(variable, 100) == variable {
		return variable
	}
	return fmt.Sprintf("%.100q", variable)
}
