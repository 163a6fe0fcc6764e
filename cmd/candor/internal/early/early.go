// Package early subscribes to signals before the libraries are initialised,
// which takes most of candor's start. Until it has, a TERM ends the process
// with code 2. Like inbox, it may import only what is ready that early.
package early

import (
	"os"
	"runtime"

	"github.com/candor-init/candor/internal/inbox"
)

func init() {
	if !supervises(os.Args) {
		return
	}
	inbox.TakeOver()
	// Each processor that a goroutine has touched keeps memory, and takes a thread before the pids limit has been checked.
	runtime.GOMAXPROCS(1)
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
