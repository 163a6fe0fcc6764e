package config

import (
	"fmt"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Layer is the settings that one source gives, such as the flags or a config file, keyed by the setting's name.
type Layer map[string]Entry

// Entry is the unparsed values of one setting in a layer. Only a repeatable setting has more than one.
type Entry struct {
	Values []string
	Where  string // where a person would find the values, such as "flag --listen" or "candor.yaml:3"

	warnings []string // likely mistakes in Values; shown only if no other layer overrides this entry
}

// Set gives a setting a value. That replaces an earlier value, unless the setting is repeatable.
func (l Layer) Set(name, value, where string) { l.add(Find(name), value, where) }

func (l Layer) add(s *Setting, value, where string, warnings ...string) {
	var earlier Entry
	if s.Repeatable {
		earlier = l[s.Name]
	}
	l[s.Name] = Entry{Values: append(earlier.Values, value), Where: where, warnings: append(earlier.warnings, warnings...)}
}

// setFromUser is Set for a value that a person wrote in a flag, a variable or a YAML file.
// It normalises the value's spelling, and records a warning if the value looks like a mistake. An empty value counts as unset.
func (l Layer) setFromUser(s *Setting, raw, where string) {
	raw = strings.TrimSpace(raw)
	value := s.Clean(raw)
	if value == "" {
		return
	}
	warnings := s.valueWarnings(raw, value)
	if _, repeated := l[s.Name]; repeated && s.Kind == List {
		warnings = append(warnings, "is given twice, and only the last one counts; write one list, with commas")
	}
	for i, warning := range warnings {
		warnings[i] = fmt.Sprintf("%s %s (%s) %s", s.Name, text.SafeLine(s.redacted(value), 200), where, warning)
	}
	l.add(s, value, where, warnings...)
}

// layerStack is the layers that may give a setting, the strongest first: a layer overrides those after it.
type layerStack []struct {
	source model.Source
	layer  Layer
}

// lookUp returns a setting's entry in the strongest layer that has one. If no layer does, the entry has no values.
func (stack layerStack) lookUp(name string) (Entry, model.Source) {
	for _, s := range stack {
		if entry, ok := s.layer[name]; ok {
			return entry, s.source
		}
	}
	return Entry{Where: "default"}, model.FromDefault
}

// value returns the value of a setting that is not repeatable, or "" if it is unset or off.
func (stack layerStack) value(name string) string {
	if entry, _ := stack.lookUp(name); entry.Values != nil && entry.Values[0] != model.Off {
		return entry.Values[0]
	}
	return ""
}
