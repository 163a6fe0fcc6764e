// Package early subscribes to signals before the large libraries (Prometheus, YAML, net/http) are
// initialised, which takes most of candor's start. Until it has, a SIGTERM ends the process with code 2.
//
// Go initialises a package as soon as its imports are ready, so this one must import none of those libraries.
package early

import (
	"os"
	"runtime"
	"sync"

	"github.com/candor-init/candor/signals"
)

func init() {
	if !supervises(os.Args) {
		return
	}
	// Each processor that a goroutine has touched keeps memory, and takes a thread before the pids limit has been checked.
	runtime.GOMAXPROCS(1)
	// The main goroutine is locked to its thread during init, which would make each subscription half as slow again.
	var subscribed sync.WaitGroup
	subscribed.Go(func() { signals.Receive() })
	subscribed.Wait()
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
