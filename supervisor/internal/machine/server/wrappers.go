package server

import (
	"slices"
	"strings"
	"syscall"

	"github.com/candor-init/candor/internal/model"
)

// Wrappers returns the processes between candor and the database's server, from the top down. command is the process that candor started.
// If the server has daemonised, and so does not descend from command, the list begins with command, command's only child, and so on.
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

// onlyChild returns a process's child if there is exactly one. A log filter, as in `script | tee`, does not count.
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

// relays are the tools that catch a signal only to forward it unchanged, or to kill their child soon after.
var relays = []string{"su", "runuser", "sudo", "doas", "timeout", "script"}

func isRelay(p model.Process) bool {
	// A dumb-init that was told to rewrite signals knows something that candor does not, so it is no mere relay.
	rewrites := p.Name == "dumb-init" && slices.ContainsFunc(p.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "-r") || strings.HasPrefix(arg, "--rewrite")
	})
	// A shell process is named after its script, so a script called "timeout" must not be taken for that tool.
	return slices.Contains(relays, p.Name) && !p.ShellOrExecTool || slices.Contains(model.InitNames, p.Name) && !rewrites
}

// catches reports whether a wrapper has a handler for a signal, or blocks the signal in order to read it
// from a signalfd, as s6 does. A shell blocks signals only for the moment of a fork.
func catches(wrapper model.Process, sig syscall.Signal) bool {
	return wrapper.Caught.Has(sig) || wrapper.Blocked.Has(sig) && !wrapper.ShellOrExecTool
}

// HandlesStop reports whether a wrapper acts on SIGTERM, and so may have an orderly stop of its own.
// Where /proc does not show handlers, as under gVisor, the answer is yes: a wrapper with none just dies of SIGTERM.
func HandlesStop(wrapper model.Process) bool {
	return (catches(wrapper, syscall.SIGTERM) || wrapper.SignalsHidden) && !isRelay(wrapper)
}

// Handles reports whether a wrapper has a deliberate handler for sig, which is a signal to forward (such as SIGHUP) and not a stop request.
func Handles(wrapper model.Process, sig syscall.Signal) bool {
	// Nobody writes a handler for SIGVTALRM, so one shows that all signals are caught, as by Go's runtime or bash with an EXIT trap.
	catchesAll := catches(wrapper, syscall.SIGVTALRM)
	// A shell catches SIGINT even if its script has no trap for it, so that handler proves nothing.
	return catches(wrapper, sig) && !catchesAll && !isRelay(wrapper) && (sig != syscall.SIGINT || !wrapper.ShellOrExecTool)
}
