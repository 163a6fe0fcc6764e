package supervisord

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/text"
)

// mainChoice says which programs are main, so that their end ends the container. No key in a supervisord file says that.
type mainChoice struct {
	names []string // The full names of the main programs.
	why   string   // The end of the sentence that String returns.
	// warn means that no program is main although the user did not ask for that, which is logged as a warning.
	warn bool
	// hasBackgroundServer means that a launcher's server may still run when every program has ended.
	hasBackgroundServer bool
}

// daemonChoice makes no program main. It is for a daemon whose exit would not end the container,
// where a main program that crashed would stay down for good unless its autorestart applied.
var daemonChoice = mainChoice{why: "as supervisord runs as a daemon, so each follows its autorestart"}

func (c mainChoice) String() string {
	switch len(c.names) {
	case 0:
		return "no program is main, " + c.why
	case 1:
		return fmt.Sprintf("%s is the main program (%s)", c.names[0], c.why)
	}
	return fmt.Sprintf("%s are the main programs (%s)", joinNames(c.names), c.why)
}

func joinNames(names []string) string { return text.Line(strings.Join(names, ", "), 300) }

// chooseMain returns the programs that CANDOR_MAIN names, and otherwise guesses.
func (pl planner) chooseMain(processes []conf.Process) (mainChoice, error) {
	programs := filter(processes, func(p conf.Process) bool { return p.Listener == nil })
	switch {
	case pl.strict:
		return mainChoice{why: "as " + config.StrictVariable + " asks"}, nil
	case pl.currentChoice != nil:
		return pl.keepMain(programs), nil
	case len(pl.mainNames) == 0 && pl.exitUnnoticed:
		return daemonChoice, nil
	case len(pl.mainNames) == 0:
		return pl.guessMain(programs), nil
	}
	for _, name := range pl.mainNames {
		switch {
		case slices.ContainsFunc(programs, func(p conf.Process) bool { return hasName(p, name) }):
		case len(pl.mainNames) == 1 && config.IsOff(name):
			return mainChoice{why: "as " + config.MainVariable + " asks"}, nil
		default:
			return mainChoice{}, fmt.Errorf("%s names %q, which is not a program; use some of: %s, or none",
				config.MainVariable, text.Line(name, 100), joinNames(fullNames(programs)))
		}
	}
	return mainChoice{names: fullNames(filter(programs, pl.isNamedMain)), why: "named in " + config.MainVariable}, nil
}

// keepMain returns the current choice, less removed programs and plus new ones that CANDOR_MAIN names.
// It makes no new guess, because an update must not change the rules for programs that it leaves running.
func (pl planner) keepMain(programs []conf.Process) mainChoice {
	kept := *pl.currentChoice
	kept.names = fullNames(filter(programs, func(p conf.Process) bool {
		return slices.Contains(pl.currentChoice.names, p.FullName()) || pl.isNamedMain(p)
	}))
	return kept
}

// isNamedMain reports whether CANDOR_MAIN names a process.
func (pl planner) isNamedMain(p conf.Process) bool {
	return slices.ContainsFunc(pl.mainNames, func(name string) bool { return hasName(p, name) })
}

// hasName reports whether name refers to the process, to its section or to its group.
func hasName(p conf.Process, name string) bool {
	return slices.Contains([]string{p.FullName(), p.Name, p.Section, p.Group, p.Group + ":*"}, name)
}

func filter(processes []conf.Process, keep func(conf.Process) bool) []conf.Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p conf.Process) bool { return !keep(p) })
}

func fullNames(processes []conf.Process) (names []string) {
	for _, p := range processes {
		names = append(names, p.FullName())
	}
	return names
}

// sectionNames returns the x of each [program:x] that the processes come from.
func sectionNames(processes []conf.Process) (names []string) {
	for _, p := range processes {
		if !slices.Contains(names, p.Section) {
			names = append(names, p.Section)
		}
	}
	return names
}
