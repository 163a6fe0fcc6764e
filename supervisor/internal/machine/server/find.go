package server

import (
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Find returns the topmost server processes in a tree, and so never a worker that a server has forked.
// With includeUnreaped, it also returns a zombie server whose parent script has exec'd a command like `tail -f`, which will never reap it.
func Find(tree []model.Process, spec model.Server, includeUnreaped bool) (found []model.Process) {
	inServerTree, neverReaps := map[model.PID]bool{}, map[model.PID]bool{}
	for _, p := range tree {
		named := model.IsKernelName(p.Name, spec.Names...)
		inServerTree[p.PID] = inServerTree[p.Parent] || isServer(p, spec) || named && p.Dying
		neverReaps[p.PID] = p.WaitsForEver()
		unreaped := includeUnreaped && named && p.Zombie && neverReaps[p.Parent]
		if !inServerTree[p.Parent] && (inServerTree[p.PID] && !p.Dying || unreaped) {
			found = append(found, p)
		}
	}
	isCompanion := func(p model.Process) bool { return hasCompanionOption(p, spec) }
	if others := slices.DeleteFunc(slices.Clone(found), isCompanion); len(others) > 0 {
		return others
	}
	return found
}

// IsCompanion reports whether pid is a helper that has the server's name, such as `redis-server --sentinel`, and runs beside a real server.
// found is the result of Find for the same tree.
func IsCompanion(tree []model.Process, pid model.PID, found []model.Process, spec model.Server) bool {
	matches := func(p model.Process) bool { return p.PID == pid && hasCompanionOption(p, spec) }
	return slices.ContainsFunc(tree, matches) && len(found) > 0 && !slices.ContainsFunc(found, matches)
}

// BecameWatchdog reports whether pid, which was taken for the server, has since forked the real one. See [model.Server.Watchdog].
func BecameWatchdog(tree []model.Process, pid model.PID, spec model.Server) bool {
	return slices.ContainsFunc(tree, func(p model.Process) bool { return p.PID == pid && isWatchdog(p, spec) })
}

func isWatchdog(p model.Process, spec model.Server) bool {
	return spec.Watchdog != "" && p.Name == spec.Watchdog
}

func hasCompanionOption(p model.Process, spec model.Server) bool {
	return containsAny(strings.Fields(strings.Join(p.Args, " ")), spec.CompanionOptions)
}

func containsAny(words, wanted []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// isServer reports whether a process runs the server's executable in order to serve, unlike `postgres --version`.
func isServer(p model.Process, spec model.Server) bool {
	if len(p.Args) == 0 || isWatchdog(p, spec) || !slices.ContainsFunc(spec.Names, func(name string) bool { return runsAs(p, name, spec.MayBeScript) }) {
		return false
	}
	return !slices.ContainsFunc(p.Args[1:], func(arg string) bool {
		option, _, _ := strings.Cut(arg, "=")
		return slices.Contains(spec.ToolOptions, option)
	})
}

// runsAs reports whether a process has the given name. It prefers the command line to the kernel's name for the process,
// which is truncated, is a script's and not its interpreter's, and is inherited by all of a server's workers.
func runsAs(p model.Process, name string, mayBeScript bool) bool {
	// Servers rewrite Args[0]: Redis to "redis-server *:6379", and a Postgres worker, which is no server, to "postgres: checkpointer".
	title, _, _ := strings.Cut(p.Args[0], " ")
	switch {
	case strings.HasSuffix(title, ":"):
		return false
	case baseName(p.Args[0]) == name, baseName(title) == name, database.RunsInside(p.Args, name):
		return true
	}
	return mayBeScript && model.IsKernelName(p.Name, name)
}

func baseName(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// FindCanary returns the canary: a child that the server replaces only when it recovers from a crash, such as Postgres's checkpointer.
func FindCanary(tree []model.Process, server model.PID, spec model.Server) (model.Process, bool) {
	for _, p := range tree {
		if p.Parent == server && !p.Dying && len(p.Args) > 0 && slices.Contains(strings.Fields(p.Args[0]), spec.Canary) {
			return p, true
		}
	}
	return model.Process{}, false
}
