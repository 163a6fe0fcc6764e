package supervisord

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/text"
)

// mainChoice is which programs are main, which nothing in a supervisord file says.
type mainChoice struct {
	names []string // full names
	why   string
	// inDoubt means that none is main although nobody asked for that, which deserves a warning.
	inDoubt bool
	// unseenServer means that a server may still run when every program has ended.
	unseenServer bool
}

func (c mainChoice) String() string {
	switch len(c.names) {
	case 0:
		return "no program is main, " + c.why
	case 1:
		return fmt.Sprintf("%s is the main program (%s)", c.names[0], c.why)
	}
	return fmt.Sprintf("%s are the main programs (%s)", list(c.names), c.why)
}

func list(names []string) string { return text.Line(strings.Join(names, ", "), 300) }

// chooseMain takes the programs that the user named, and otherwise guesses.
func (r request) chooseMain(processes []conf.Process) (mainChoice, error) {
	programs := filter(processes, func(p conf.Process) bool { return p.Listener == nil })
	switch {
	case r.strict:
		return mainChoice{why: "as " + config.StrictVariable + " asks"}, nil
	case r.settled != nil:
		return r.keepMain(programs), nil
	case len(r.named) == 0 && r.unwatched:
		return asDaemon, nil
	case len(r.named) == 0:
		return r.guessMain(programs), nil
	}
	for _, name := range r.named {
		switch {
		case slices.ContainsFunc(programs, func(p conf.Process) bool { return goesBy(p, name) }):
		case len(r.named) == 1 && config.IsOff(name):
			return mainChoice{why: "as " + config.MainVariable + " asks"}, nil
		default:
			return mainChoice{}, fmt.Errorf("%s names %q, which is not a program; use some of: %s, or none",
				config.MainVariable, text.Line(name, 100), list(fullNames(programs)))
		}
	}
	return mainChoice{names: fullNames(filter(programs, r.names)), why: "named in " + config.MainVariable}, nil
}

// keepMain makes no new guess for an update, which must not change the rules for programs that it leaves running.
func (r request) keepMain(programs []conf.Process) mainChoice {
	kept := *r.settled
	kept.names = fullNames(filter(programs, func(p conf.Process) bool {
		return slices.Contains(r.settled.names, p.FullName()) || r.names(p)
	}))
	return kept
}

// names reports whether CANDOR_MAIN names a process.
func (r request) names(p conf.Process) bool {
	return slices.ContainsFunc(r.named, func(name string) bool { return goesBy(p, name) })
}

func goesBy(p conf.Process, name string) bool {
	return slices.Contains([]string{p.FullName(), p.Name, p.Program, p.Group, p.Group + ":*"}, name)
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

// sections returns the x of each [program:x] that the processes come from.
func sections(processes []conf.Process) (names []string) {
	for _, p := range processes {
		if !slices.Contains(names, p.Program) {
			names = append(names, p.Program)
		}
	}
	return names
}
