package proc

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// StalePID returns the pid in a server's old lock file if no server can have it now, or else 0.
// A server tests such a pid with kill(pid, 0), which also succeeds for one of candor's threads.
//
// A free number is stale too, since Go's runtime may give it to a new thread at any
// moment. One that another process has is left for the server to judge.
func StalePID(path string) int {
	pid := readPIDFile(path).pid
	if pid == 0 {
		return 0
	}
	if errors.Is(unix.Kill(pid, 0), unix.ESRCH) || unix.Tgkill(os.Getpid(), pid, 0) == nil {
		return pid
	}
	return 0
}
