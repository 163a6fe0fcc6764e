// Package early subscribes to signals before the large libraries (Prometheus, YAML, net/http) are
// initialised, which takes most of candor's start. Until it has, a SIGTERM ends the process with code 2.
//
// Go initialises a package as soon as its imports are ready, so this one must import none of those libraries.
package early

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/signals"
)

func init() {
	switch {
	case !supervises(os.Args):
	case fewThreadsAllowed():
		runtime.GOMAXPROCS(1)
	default:
		// Two processors let the subscription run beside the libraries' initialisers. Each further one would keep memory for good.
		runtime.GOMAXPROCS(2)
		go signals.Receive()
	}
}

// fewThreadsAllowed reports whether `ulimit -u` may leave no room for the threads that os/signal takes.
// Go's runtime would then crash, before package supervisor could name the limit that it needs.
func fewThreadsAllowed() bool {
	const enough = 16
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil && limit.Cur < enough
}

// A subcommand must stay open to Ctrl-C. Guessing wrong the other way only makes the subscription later.
func supervises(args []string) bool {
	switch tool, _ := StandsInFor(args); {
	case tool != NoTool:
		return tool != Supervisorctl
	case len(args) < 2:
		return os.Getenv("CANDOR_CONFIG") != ""
	}
	return args[1] != "" && args[1][0] == '-'
}
