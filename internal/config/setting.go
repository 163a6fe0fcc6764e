package config

import (
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Setting is one row of the table in table.go: a flag, a variable and a YAML key with one meaning.
type Setting struct {
	Name       string // as in stop-signal, for --stop-signal and CANDOR_STOP_SIGNAL
	Arg        string // what the help shows in place of the value
	Kind       Kind
	Default    string
	Help       string
	Scope      Scope
	Repeatable bool // may be given several times, and all values count
	// KeepsOff stores the value "off" as it is, for a path such as --state-dir where unset would mean a default path.
	// For any other path, "off" is stored as unset.
	KeepsOff bool
	// OffReachesAll makes an "off" in a flag, a variable or a top-level key apply to every program, although Scope is MainPrograms.
	// It is set for features that are on by default, such as --require-setup, because supervisord.conf cannot turn them off per program.
	OffReachesAll bool

	apply   func(assignment) error    // parses a value, and stores it in the assignment's config or program
	choices func() []string           // lists the valid values at the end of the help; optional
	warn    func(value string) string // describes a likely mistake in a valid value, or returns ""; optional
	redact  func(value string) string // hides the part of a value that may be secret; optional
}

// assignment is one value of a setting, with the config and the program in which it may be stored.
type assignment struct {
	value   string
	config  *model.Config
	program *model.Program // nil for a Container setting
}

// store parses value into *field.
func store[T any](field *T, parse func(string) (T, error), value string) (err error) {
	*field, err = parse(value)
	return err
}

// Scope says what a setting applies to when it is given at the top level: as a flag, a variable or a key outside any program.
type Scope uint8

const (
	// Container settings exist once, and cannot be given for one program.
	Container Scope = iota
	// AllPrograms settings reach every program from the top level.
	AllPrograms
	// MainPrograms settings reach only the main programs, which are those whose exit ends the container.
	// Any other program gets such a setting only from its own section of the config file.
	MainPrograms
)

// Kind says what sort of value a setting takes, where that changes how the value is read.
type Kind uint8

const (
	// Single is one word, number or duration.
	Single Kind = iota
	// Switch is on or off, and its flag needs no value.
	Switch
	// List is items with commas between them. A YAML file may give a sequence instead.
	List
	// Command is a command line. A YAML file may give a sequence of its words instead.
	Command
	// Check is a health check: a URL, exec:COMMAND, notify or none. In a YAML file, an empty sequence means none.
	Check
	Path
	// Address is HOST:PORT, or a port alone.
	Address
)

func (s Setting) Variable() string { return variableFor(s.Name) }

func (s Setting) HelpText() string {
	if s.choices == nil {
		return s.Help
	}
	return s.Help + ": " + text.JoinOr(s.choices())
}

// IsOffForAll reports whether a top-level value turns the setting off for every program, even those of a nested candor
// (one that a program of this candor starts).
func (s *Setting) IsOffForAll(value string) bool {
	if !s.OffReachesAll {
		return false
	}
	on, err := ParseSwitch(value)
	return IsOff(value) || err == nil && !on
}

// canBeOff reports whether the setting accepts "off" in place of a single path or address.
// For example, --listen off undoes a CANDOR_LISTEN that the image sets.
func (s *Setting) canBeOff() bool { return (s.Kind == Path || s.Kind == Address) && !s.Repeatable }

// redacted returns as much of a value as is safe to print.
func (s *Setting) redacted(value string) string {
	if s.redact == nil || value == "" {
		return value
	}
	return s.redact(value)
}

// Group is the settings under one heading of the help and the manual.
type Group struct {
	Title    string
	Settings []Setting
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

func Find(name string) *Setting {
	for s := range All {
		if s.Name == name {
			return s
		}
	}
	return nil
}

func settingNames(extra ...string) (names []string) {
	for s := range All {
		names = append(names, s.Name)
	}
	return append(names, extra...)
}
