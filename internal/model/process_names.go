package model

import "slices"

var filters = []string{
	"tee", "cat", "sed", "grep", "awk", "gawk", "mawk", "ts", "logger", "rotatelogs", "cronolog", "multilog", "svlogd", "s6-log",
	"mariadbd-safe-h", "mysqld_safe_hel", // as the kernel cuts the names of mysqld_safe's log writer
}

// IsLogFilter reports whether a program of that name usually carries a log.
func IsLogFilter(name string) bool { return slices.Contains(filters, name) }

// InitNames are the programs that run one command as a container's init, and pass signals on to it.
var InitNames = []string{"tini", "tini-static", "docker-init", "podman-init", "catatonit", "dumb-init"}
