package model

import (
	"slices"
	"strings"
)

// IsKernelName reports whether a [Process.Name] is one of names, of which the kernel keeps only 15 bytes.
func IsKernelName(processName string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return processName == name[:min(len(name), 15)] })
}

// WaitsForEver reports whether a process is a `sleep infinity` or a `tail -f`, with which a script keeps its container up.
func (p Process) WaitsForEver() bool {
	args := p.Args[min(1, len(p.Args)):]
	switch p.Name {
	case "sleep":
		return len(args) == 1 && isEndless(args[0])
	case "tail":
		return slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") && strings.ContainsAny(arg, "fF") })
	}
	return false
}

// OnlyWaits reports whether a process is a `sleep` or a `tail -f`, so that killing it interrupts no work.
func (p Process) OnlyWaits() bool { return p.Name == "sleep" || p.WaitsForEver() }

// isEndless reports whether an argument of sleep means for ever: "infinity", a number of days, or five digits or more.
func isEndless(length string) bool {
	digits := len(length) - len(strings.TrimLeft(length, "0123456789"))
	return strings.HasPrefix(length, "inf") || strings.HasSuffix(length, "d") || digits >= 5
}

var logFilters = []string{
	"tee", "cat", "sed", "grep", "awk", "gawk", "mawk", "ts", "logger", "rotatelogs", "cronolog", "multilog", "svlogd", "s6-log",
	"mariadbd-safe-h", "mysqld_safe_hel", // mysqld_safe's log writers, cut to the 15 bytes that the kernel keeps of a name
}

// IsLogFilter reports whether a program of that name usually reads a log from a pipe and passes it on.
func IsLogFilter(name string) bool { return slices.Contains(logFilters, name) }

// InitNames are the programs that run one command as a container's init, and pass signals on to it.
var InitNames = []string{"tini", "tini-static", "docker-init", "podman-init", "catatonit", "dumb-init"}
