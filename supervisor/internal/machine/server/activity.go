package server

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// activity is what an entry point's processes are doing in one snapshot of the process tree.
// "The command" is the process that candor started, usually the entry point's script, and "the server" is the database's own process.
type activity struct {
	server model.Process // the server with Observation.TrackedPID, or else the topmost one; its PID is 0 if there is none
	// hasTemporaryArgs means that the server has the arguments that the official Docker image uses only to create a new database.
	hasTemporaryArgs bool
	commandName      string // empty if the snapshot does not show what the command runs
	commandIsServer  bool
	commandIsIdle    bool // the command is the only process, and only waits
	hasClient        bool // one of the database's clients runs, such as psql
	hasManager       bool // a cluster manager runs, such as Patroni
	// setupTools are the processes that create the data, such as initdb.
	setupTools []model.Process
	// busyCommands are the processes that do the script's work, such as psql: not a server, a parent waiting for its child, or a `tail -f`.
	busyCommands []model.Process
}

func classify(setup database.Setup, spec model.Server, obs Observation) (a activity) {
	if obs.NoProc {
		return a
	}
	hasChild, inServerTree := map[model.PID]bool{}, map[model.PID]bool{}
	for _, p := range obs.Tree {
		hasChild[p.Parent] = hasChild[p.Parent] || !p.Zombie
	}
	for _, p := range obs.Tree {
		// In the middle of an exec or an exit, a process has a name but no arguments to tell a server from a tool by.
		if p.PID == obs.CommandPID && len(p.Args) > 0 {
			a.commandName = p.Name
		}
		switch {
		case p.Zombie:
		case inServerTree[p.Parent]:
			inServerTree[p.PID] = true
		case isOneOf(p.Name, setup.Tools), isOneOf(p.Name, spec.Names) && containsAny(p.Args, setup.ToolOptions):
			a.setupTools, a.busyCommands = append(a.setupTools, p), append(a.busyCommands, p)
		case isServer(p, spec), p.PID == obs.TrackedPID && p.PID != obs.CommandPID:
			inServerTree[p.PID] = true
			if !a.hasServer() || p.PID == obs.TrackedPID {
				a.server, a.commandIsServer = p, p.PID == obs.CommandPID
				a.hasTemporaryArgs = hasTemporaryArgs(setup, p.Args)
			}
		case isOneOf(p.Name, setup.Clients):
			a.hasClient, a.busyCommands = true, append(a.busyCommands, p)
		case database.IsManager(p):
			a.hasManager = true
		case hasChild[p.PID]:
		case isIdle(p):
			a.commandIsIdle = p.PID == obs.CommandPID && len(obs.Tree) == 1
		default:
			a.busyCommands = append(a.busyCommands, p)
		}
	}
	return a
}

func (a activity) hasServer() bool { return a.server.PID != 0 }

func (a activity) doesMoreThanSleep() bool {
	return slices.ContainsFunc(a.busyCommands, func(p model.Process) bool { return !p.OnlyWaits() })
}

// isOneOf reports whether the kernel's name for a process is one of names. Only the first word of processName counts,
// because mongosh renames itself to "mongosh" followed by the address that it connects to.
func isOneOf(processName string, names []string) bool {
	firstWord, _, _ := strings.Cut(processName, " ")
	return model.IsKernelName(firstWord, names...)
}

func hasTemporaryArgs(setup database.Setup, args []string) bool {
	for _, suffix := range setup.TemporaryArgs {
		if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasSuffix(arg, suffix) }) {
			return false
		}
	}
	return len(setup.TemporaryArgs) > 0
}

// isIdle reports whether a process with no child only keeps the container up, like `sleep infinity`, or passes on a log, like tee.
func isIdle(p model.Process) bool {
	switch {
	case p.ReadsPipe:
		return true
	case p.Name == "sleep", p.Name == "tail":
		return p.WaitsForEver()
	case p.ShellOrExecTool:
		// A shell with only options, and so no script, is interactive.
		return len(p.Args) > 0 && !slices.ContainsFunc(p.Args[1:], func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	}
	return model.IsLogFilter(p.Name)
}
