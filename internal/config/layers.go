package config

import "github.com/candor-init/candor/internal/model"

// Layer is the settings from one source, by name.
type Layer map[string]Given

// Given is a setting's raw values, and where a person would find them.
type Given struct {
	Values []string
	Where  string
}

// Set gives a setting a value: one more if it is repeatable, else instead of an earlier one.
func (l Layer) Set(name, value, where string) {
	var values []string
	if Find(name).Repeatable {
		values = l[name].Values
	}
	l[name] = Given{append(values, value), where}
}

// stack is the layers that may give a setting, the strongest first.
type stack []struct {
	kind  model.OriginKind
	layer Layer
}

// lookUp returns the values of the strongest layer that has any, or nil.
func (s stack) lookUp(name string) ([]string, model.Origin) {
	for _, source := range s {
		if given, ok := source.layer[name]; ok {
			return given.Values, model.Origin{Kind: source.kind, Where: given.Where}
		}
	}
	return nil, model.Origin{Kind: model.FromDefault, Where: "default"}
}

// one returns the value of a setting that is not repeatable, or "".
func (s stack) one(name string) string {
	if values, _ := s.lookUp(name); values != nil {
		return values[0]
	}
	return ""
}
