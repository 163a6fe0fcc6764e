package config

import (
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Scope says where a setting belongs.
type Scope uint8

const (
	// Container settings exist once.
	Container Scope = iota
	// Shared settings belong to a program; given outside one, they reach all programs.
	Shared
	// Own settings belong to a program; given outside one, they reach the main programs.
	Own
)

// Kind says what sort of value a setting takes, where that changes how it is read.
type Kind uint8

const (
	// Single is one word, number, address or duration.
	Single Kind = iota
	// Switch is on or off, and its flag needs no value.
	Switch
	// List is items with commas between them. A file may give a sequence instead.
	List
	// Command is a command line. A file may give a sequence of its words instead.
	Command
	// Check is a check. In a file, an empty sequence means none.
	Check
	// Path is a file or a directory.
	Path
	// Address is HOST:PORT. A port alone will do.
	Address
)

// Setting is a flag, a variable and a YAML key.
type Setting struct {
	Name       string
	Arg        string // what the help shows in place of the value
	Kind       Kind
	Default    string
	Help       string
	Scope      Scope
	Repeatable bool
	// KeepsOff hands "off" to apply, for a path that candor would use without being told. Elsewhere off is unset.
	KeepsOff bool
	// OffReachesAll is for an Own setting that is on by default. A helper may have no other way to turn it off, as in supervisord's file.
	OffReachesAll bool

	choices func() []string // ends the help, where another package holds the list
	apply   func(c *model.Config, p *model.Program, value string) error
	doubt   func(value string) string // words what is probably a slip in a valid value
	show    func(value string) string // hides what may be secret
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string { return variableFor(s.Name) }

// IsOffForAll reports whether a value turns the setting off for every program, also one below a nested candor.
func (s *Setting) IsOffForAll(value string) bool {
	on, err := ParseSwitch(value)
	return s.OffReachesAll && (IsOff(value) || err == nil && !on)
}

// shown returns as much of a value as is safe to print.
func (s *Setting) shown(value string) string {
	if s.show == nil || value == "" {
		return value
	}
	return s.show(value)
}

// Meaning returns the setting's text for the help and the manual.
func (s Setting) Meaning() string {
	if s.choices == nil {
		return s.Help
	}
	return s.Help + ": " + text.Or(s.choices())
}

// Group is a heading in the help and the manual.
type Group struct {
	Title    string
	Settings []Setting
}

func into[T any](field *T, parse func(string) (T, error), value string) (err error) {
	*field, err = parse(value)
	return err
}

// All yields every setting, in the table's order.
func All(yield func(*Setting) bool) {
	for _, group := range Groups {
		for i := range group.Settings {
			if !yield(&group.Settings[i]) {
				return
			}
		}
	}
}

// Find returns the setting with that name, or nil.
func Find(name string) *Setting {
	for s := range All {
		if s.Name == name {
			return s
		}
	}
	return nil
}
