package supervisord

import (
	"fmt"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/supervisord/conf"
)

// casting is who is main, which nothing in a supervisord file says.
type casting struct {
	main []string // full names
	why  string
}

func (c casting) String() string {
	switch len(c.main) {
	case 0:
		return "no program is main, " + c.why
	case 1:
		return fmt.Sprintf("%s is the main program (%s)", c.main[0], c.why)
	}
	return fmt.Sprintf("%s are the main programs (%s)", list(c.main), c.why)
}

func list(names []string) string { return human.Line(strings.Join(names, ", "), 300) }

// cast takes the named programs, else the one that looks like a database, else the only one.
func cast(processes []conf.Process, named string, strict bool) (casting, error) {
	names := strings.FieldsFunc(named, func(r rune) bool { return r == ',' || r <= ' ' })
	if strict {
		return casting{why: "as " + config.StrictVariable + " asks"}, nil
	}
	all, sections := choose(processes, func(conf.Process) bool { return true })
	for _, name := range names {
		if !slices.ContainsFunc(processes, func(p conf.Process) bool { return goesBy(p, name) }) {
			return casting{}, fmt.Errorf("%s names %q, which is not a program; use some of: %s", config.MainVariable, human.Line(name, 100), list(all))
		}
	}
	if len(names) > 0 {
		main, _ := choose(processes, func(p conf.Process) bool {
			return slices.ContainsFunc(names, func(name string) bool { return goesBy(p, name) })
		})
		return casting{main, "named in " + config.MainVariable}, nil
	}
	const advice = "so a database's crash does not end the container; name the database in " + config.MainVariable
	databases, recognised := choose(processes, func(p conf.Process) bool { return database.Recognise(p.Program, p.Argv) != nil })
	switch {
	case len(recognised) == 1:
		return casting{databases, "recognised as a database"}, nil
	case len(sections) == 1:
		return casting{all, "there is no other"}, nil
	case len(recognised) > 1:
		return casting{why: "as several look like databases (" + list(recognised) + "), " + advice}, nil
	}
	return casting{why: advice}, nil
}

func goesBy(p conf.Process, name string) bool {
	return slices.Contains([]string{p.FullName(), p.Name, p.Program, p.Group, p.Group + ":*"}, name)
}

// choose returns the full names of the processes that match, and the programs that they belong to.
func choose(processes []conf.Process, match func(conf.Process) bool) (names, programs []string) {
	for _, p := range processes {
		if !match(p) {
			continue
		}
		if names = append(names, p.FullName()); !slices.Contains(programs, p.Program) {
			programs = append(programs, p.Program)
		}
	}
	return names, programs
}
