// Package early subscribes to signals before the large libraries (Prometheus, YAML, net/http) are initialised, which takes
// most of candor's start-up time. A SIGTERM that arrives before the subscription ends candor with exit code 2.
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
		// GOMAXPROCS=2 lets signals.Receive run in parallel with the libraries' init functions. A higher value would cost memory permanently.
		runtime.GOMAXPROCS(2)
		go signals.Receive()
	}
}

// fewThreadsAllowed reports whether `ulimit -u` may leave no room for the threads that os/signal takes.
// Subscribing would then crash Go's runtime, before candor could print an error that tells the user to raise the limit.
func fewThreadsAllowed() bool {
	const enough = 16
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_NPROC, &limit) == nil && limit.Cur < enough
}

// supervises guesses from the command line whether candor will supervise a program, rather than run a subcommand such as `candor status`.
// It must be false for a subcommand, because subscribing to signals would keep Ctrl-C from ending the subcommand.
// A wrong false is harmless: the supervisor then subscribes later.
func supervises(args []string) bool {
	switch tool, _ := StandsInFor(args); {
	case tool != NoTool:
		return tool != Supervisorctl
	case len(args) < 2:
		return os.Getenv("CANDOR_CONFIG") != ""
	}
	return args[1] != "" && args[1][0] == '-'
}
