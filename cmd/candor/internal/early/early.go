// Package early subscribes to signals before the large libraries (Prometheus, YAML, net/http) are
// initialised, which takes most of candor's start. Until it has, a SIGTERM ends the process with code 2.
//
// Go initialises a package as soon as its imports are ready, so this one must import none of those libraries.
package early

import (
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/signals"
)

func init() {
	if !supervises(os.Args) {
		return
	}
	// Each processor that a goroutine has touched keeps memory, and takes a thread before the pids limit has been checked.
	runtime.GOMAXPROCS(1)
	if fewThreadsAllowed() {
		return
	}
	// The main goroutine is locked to its thread during init, which would make each subscription half as slow again.
	var subscribed sync.WaitGroup
	subscribed.Go(func() { signals.Receive() })
	subscribed.Wait()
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
