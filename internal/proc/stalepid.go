package proc

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// StalePID returns the pid in a server's old lock file if no server can have it now, or else 0.
// A server tests such a pid with kill(pid, 0), which also succeeds for one of candor's threads.
// SkipThreadPIDs rules that out for a server that ran under candor, but not for one that ran under another init.
//
// A free number is stale too, since something else may be given it before the server
// looks. One that another process has is left for the server to judge.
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
