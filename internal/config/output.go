package config

import (
	"fmt"
	"path/filepath"

	"github.com/candor-init/candor/internal/model"
)

// watchMode also takes what a switch does, since YAML makes true of a bare on.
func watchMode(value string) (model.Watch, error) {
	on, err := ParseSwitch(value)
	switch {
	case err != nil:
		return oneOf(model.WatchAuto, model.WatchOn, model.WatchOff)(value)
	case on:
		return model.WatchOn, nil
	}
	return model.WatchOff, nil
}

func glob(value string) (string, error) {
	if _, err := filepath.Match(value, ""); err != nil {
		return "", fmt.Errorf("%q is not a path or a glob; put a backslash before a [ that is part of the name", value)
	}
	return value, nil
}
