package process

import "slices"

var filters = []string{"tee", "cat", "sed", "grep", "awk", "gawk", "mawk", "ts", "logger", "rotatelogs", "cronolog", "multilog", "svlogd", "s6-log"}

// IsFilter reports whether a program of that name usually carries a log.
func IsFilter(name string) bool { return slices.Contains(filters, name) }

// Inits are the programs that run one command as a container's init, and pass signals on to it.
var Inits = []string{"tini", "tini-static", "docker-init", "podman-init", "catatonit", "dumb-init"}
