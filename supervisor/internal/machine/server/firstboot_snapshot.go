package server

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// scene is what the processes of one look are doing.
type scene struct {
	server          model.PID // the topmost, or 0
	temporary       bool      // its arguments are those of a temporary server
	command         string    // its name, if this look could tell what it is
	commandIsServer bool
	commandIsIdle   bool
	client          bool
	tools           []model.Process // that create the data
	serverInfo      model.Process
	managed         bool
	// working are the script's commands: the processes that neither serve, nor wait for a child, nor idle.
	working []model.Process
}

func describe(setup database.Setup, spec model.Server, sight Sight) (seen scene) {
	if sight.Blind {
		return seen
	}
	parents, serving := map[model.PID]bool{}, map[model.PID]bool{}
	for _, member := range sight.Tree {
		parents[member.Parent] = parents[member.Parent] || !member.Zombie
	}
	for _, member := range sight.Tree {
		// In the middle of an exec or an exit, a process has a name but no arguments to tell a server from a tool by.
		if member.PID == sight.Command && len(member.Args) > 0 {
			seen.command = member.Name
		}
		switch {
		case member.Zombie:
		case serving[member.Parent]:
			serving[member.PID] = true
		case named(member, setup.Tools), createsData(setup, spec, member):
			seen.tools, seen.working = append(seen.tools, member), append(seen.working, member)
		case Is(member, spec), member.PID == sight.Main && member.PID != sight.Command:
			serving[member.PID] = true
			if seen.server == 0 || member.PID == sight.Main {
				seen.server, seen.commandIsServer = member.PID, member.PID == sight.Command
				seen.serverInfo = member
				seen.temporary = isTemporary(setup, member.Args)
			}
		case named(member, setup.Clients):
			seen.client, seen.working = true, append(seen.working, member)
		case database.IsManager(member):
			seen.managed = true
		case parents[member.PID]:
		case idles(member):
			seen.commandIsIdle = seen.commandIsIdle || member.PID == sight.Command && len(sight.Tree) == 1
		default:
			seen.working = append(seen.working, member)
		}
	}
	return seen
}

func (s scene) doesMoreThanSleep() bool {
	return slices.ContainsFunc(s.working, func(member model.Process) bool { return !member.OnlyWaits() })
}

// named compares as the kernel does, which keeps 15 bytes of a name. mongosh appends its address to its own.
func named(member model.Process, names []string) bool {
	const kept = 15
	own, _, _ := strings.Cut(member.Name, " ")
	return slices.ContainsFunc(names, func(name string) bool { return own == name[:min(len(name), kept)] })
}

func createsData(setup database.Setup, spec model.Server, member model.Process) bool {
	return named(member, spec.Names) && slices.ContainsFunc(member.Args, func(arg string) bool { return slices.Contains(setup.ToolOptions, arg) })
}

func isTemporary(setup database.Setup, args []string) bool {
	for _, end := range setup.TemporaryArgs {
		if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, end) }) {
			return false
		}
	}
	return len(setup.TemporaryArgs) > 0
}

// idles reports whether a process with no child only keeps the container up, or carries a log.
func idles(member model.Process) bool {
	args := member.Args[min(1, len(member.Args)):]
	switch {
	case member.ReadsPipe:
		return true
	case member.Name == "sleep", member.Name == "tail":
		return member.WaitsForEver()
	case member.Launcher:
		// A shell with no script waits for a person.
		return len(member.Args) > 0 && !slices.ContainsFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	}
	return model.IsLogFilter(member.Name)
}
