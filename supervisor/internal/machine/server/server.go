// Package server picks the database's own process, and the wrappers around it, out of
// a survey of one program's tree. The survey must have been asked to Identify.
package server

import (
	"slices"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// Find returns every topmost process that is a server, so never what one has forked.
// With unreaped, that includes a dead one whose script has become a command like tail -f, which will never reap it.
func Find(tree []model.Process, spec model.Server, unreaped bool) (found []model.Process) {
	serving, neverReaps := map[model.PID]bool{}, map[model.PID]bool{}
	for _, p := range tree {
		named := slices.Contains(spec.Names, p.Name)
		serving[p.PID], neverReaps[p.PID] = serving[p.Parent] || Is(p, spec) || named && p.Dying, p.WaitsForEver()
		if !serving[p.Parent] && (serving[p.PID] && !p.Dying || unreaped && named && p.Zombie && neverReaps[p.Parent]) {
			found = append(found, p)
		}
	}
	isCompanion := func(p model.Process) bool { return hasCompanionOption(p, spec) }
	if others := slices.DeleteFunc(slices.Clone(found), isCompanion); len(others) > 0 {
		return others
	}
	return found
}

// IsCompanion reports whether a process is one that Find has left out in favour of the servers that it found.
func IsCompanion(tree []model.Process, pid model.PID, found []model.Process, spec model.Server) bool {
	isIt := func(p model.Process) bool { return p.PID == pid && hasCompanionOption(p, spec) }
	return slices.ContainsFunc(tree, isIt) && len(found) > 0 && !slices.ContainsFunc(found, isIt)
}

func hasCompanionOption(p model.Process, spec model.Server) bool {
	return slices.ContainsFunc(strings.Fields(strings.Join(p.Args, " ")), func(word string) bool { return slices.Contains(spec.CompanionOptions, word) })
}

// Is reports whether a process runs the server's program, and does so in order to serve.
func Is(p model.Process, spec model.Server) bool {
	if len(p.Args) == 0 || !slices.ContainsFunc(spec.Names, func(name string) bool { return goesBy(p, name, spec.MayBeScript) }) {
		return false
	}
	return !slices.ContainsFunc(p.Args[1:], func(arg string) bool {
		option, _, _ := strings.Cut(arg, "=")
		return slices.Contains(spec.ToolOptions, option)
	})
}

// goesBy prefers the command line to the kernel's name for the process. That name is cut short,
// is a script's and not its interpreter's, and is inherited by all of a server's workers.
func goesBy(p model.Process, name string, mayBeScript bool) bool {
	const longestKernelName = 15
	title, _, _ := strings.Cut(p.Args[0], " ") // Redis puts its address there, and a worker of Postgres begins with "postgres:".
	switch {
	case strings.HasSuffix(title, ":"):
		return false
	case base(p.Args[0]) == name, base(title) == name:
		return true
	case base(p.Args[0]) == "java":
		// A JVM goes by its main class, with or without its package, or by its jar.
		return slices.ContainsFunc(p.Args[1:], func(arg string) bool {
			return !strings.ContainsAny(arg, "=:") && (base(arg) == name || strings.HasSuffix(arg, "."+name) && !strings.Contains(arg, "/"))
		})
	}
	return mayBeScript && p.Name == name[:min(len(name), longestKernelName)]
}

func base(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// FindCanary returns the child that the server replaces only when it resets itself after a crash.
func FindCanary(tree []model.Process, server model.PID, spec model.Server) (model.Process, bool) {
	for _, p := range tree {
		if p.Parent == server && !p.Dying && len(p.Args) > 0 && slices.Contains(strings.Fields(p.Args[0]), spec.Canary) {
			return p, true
		}
	}
	return model.Process{}, false
}

// Wrappers returns the processes that stand between candor and the server, from the top down. A daemon
// has left the script or manager that started it, so then the command counts too, with its only child, and so on.
func Wrappers(tree []model.Process, server, command model.PID) (chain []model.Process) {
	byPID := make(map[model.PID]model.Process, len(tree))
	for _, p := range tree {
		byPID[p.PID] = p
	}
	for p, ok := byPID[byPID[server].Parent]; ok && len(chain) < len(tree); p, ok = byPID[p.Parent] {
		chain = append(chain, p)
	}
	slices.Reverse(chain)
	if server == command || len(chain) > 0 && chain[0].PID == command {
		return chain
	}
	var above []model.Process
	for p, ok := byPID[command]; ok && !p.Zombie && len(above) < len(tree); p, ok = onlyChild(tree, p.PID) {
		above = append(above, p)
	}
	return append(above, chain...)
}

// onlyChild does not count a log filter, as in `script | tee`.
func onlyChild(tree []model.Process, parent model.PID) (child model.Process, only bool) {
	children := 0
	for _, p := range tree {
		if p.Parent == parent && !p.Zombie && !model.IsLogFilter(p.Name) {
			child = p
			children++
		}
	}
	return child, children == 1
}

// relays, like inits, take signals only to pass them on as they are, or to KILL their child soon after.
var relays = []string{"su", "runuser", "sudo", "doas", "timeout", "script"}

func isRelay(p model.Process) bool {
	// dumb-init can be told to change the signal, and then knows something that candor does not.
	rewrites := p.Name == "dumb-init" && slices.ContainsFunc(p.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "-r") || strings.HasPrefix(arg, "--rewrite")
	})
	// A shell goes by the name of its script, which may be any of these.
	return slices.Contains(relays, p.Name) && !p.Launcher || slices.Contains(model.InitNames, p.Name) && !rewrites
}

// takes reports whether a wrapper has a handler for a signal, or blocks it in order to read it
// from a signalfd, as s6 does. A shell blocks signals only for the moment of a fork.
func takes(wrapper model.Process, sig syscall.Signal) bool {
	return wrapper.Caught.Has(sig) || wrapper.Blocked.Has(sig) && !wrapper.Launcher
}

// HandlesStop reports whether a wrapper acts on TERM, and so may have an orderly stop of its own.
// Where /proc does not say, it is assumed to. One that does not dies of it, which costs no drain.
func HandlesStop(wrapper model.Process) bool {
	return (takes(wrapper, syscall.SIGTERM) || wrapper.SignalsHidden) && !isRelay(wrapper)
}

// Handles reports whether a wrapper means to act on a signal that is no stop request.
func Handles(wrapper model.Process, sig syscall.Signal) bool {
	// Nobody writes a handler for this one. Go's runtime catches it, as does bash with an EXIT trap, along with all others.
	catchesAll := takes(wrapper, syscall.SIGVTALRM)
	// A shell catches INT for its own purposes.
	return takes(wrapper, sig) && !catchesAll && !isRelay(wrapper) && (sig != syscall.SIGINT || !wrapper.Launcher)
}
