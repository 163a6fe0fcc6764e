package config

import "github.com/candor-init/candor/internal/model"

// Layer is the settings from one source, by name.
type Layer map[string]Given

// Given is a setting's raw values, and where a person would find them.
type Given struct {
	Values []string
	Where  string

	warnings []string // given only if these values take effect
}

// Set gives a setting a value: one more if it is repeatable, else instead of an earlier one.
func (l Layer) Set(name, value, where string) {
	var values []string
	if Find(name).Repeatable {
		values = l[name].Values
	}
	l[name] = Given{Values: append(values, value), Where: where}
}

// stack is the layers that may give a setting, the strongest first.
type stack []struct {
	kind  model.Source
	layer Layer
}

// lookUp returns what the strongest layer gives for a setting. Its Values are nil if none does.
func (s stack) lookUp(name string) (Given, model.Origin) {
	for _, source := range s {
		if given, ok := source.layer[name]; ok {
			return given, model.Origin{Kind: source.kind, Where: given.Where}
		}
	}
	return Given{}, model.Origin{Kind: model.FromDefault, Where: "default"}
}

// one returns the value of a setting that is not repeatable, or "" if it is unset or off.
func (s stack) one(name string) string {
	if given, _ := s.lookUp(name); given.Values != nil && given.Values[0] != model.Off {
		return given.Values[0]
	}
	return ""
}
