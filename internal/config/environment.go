package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
)

// The variables that are not settings.
const (
	ConfigVariable = "CANDOR_CONFIG"
	MainVariable   = "CANDOR_MAIN"
	StrictVariable = "CANDOR_STRICT_COMPAT"
)

func readEnvironment(c *model.Config, environ []string) Layer {
	layer := Layer{}
	var variables, names []string
	for _, entry := range environ {
		variable, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(variable, "CANDOR_") || strings.TrimSpace(value) == "" {
			continue
		}
		if variables == nil {
			for s := range All {
				variables, names = append(variables, s.Variable()), append(names, s.Name)
			}
			variables = append(variables, ConfigVariable, MainVariable, StrictVariable)
		}
		switch i := slices.Index(variables, variable); {
		case i < 0:
			// Never an error: a Kubernetes Service named candor injects CANDOR_PORT and more.
			if nearest, edits := human.Nearest(variable, variables); edits <= 2 && variable != "CANDOR_PORT" {
				c.Warnings = append(c.Warnings, fmt.Sprintf("%s is not a setting and is ignored; did you mean %s?", variable, nearest))
			}
		case i >= len(names):
		case Find(names[i]).Repeatable:
			for line := range strings.Lines(value) {
				line = strings.TrimSpace(line)
				if line != "" {
					layer.Set(names[i], line, variable)
				}
			}
		default:
			layer.Set(names[i], strings.TrimSpace(value), variable)
		}
	}
	return layer
}
