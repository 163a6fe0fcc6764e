package linux

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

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

// PIDsIn returns the pids that these files name, lowest first. It may hang with their volume.
func PIDsIn(paths []string) (pids []int) {
	for _, path := range paths {
		if pid := parsePID(head(path)); pid != 0 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// ReadFiles returns the text of the files that match a pattern. It leaves out a pipe, whose text is there only once.
func ReadFiles(pattern string) (text string) {
	const largest = 1 << 20
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < largest {
			content, _ := os.ReadFile(path)
			text += string(content) + "\n"
		}
	}
	return text
}

// KeepFromThreads uses up those of the old pids, lowest first, that candor's threads could still get.
// It reports whether a thread has one already, which only an exec can undo.
func KeepFromThreads(old []int) (taken bool) {
	if len(old) == 0 {
		return false
	}
	last := lastPID()
	end := firstThread(last) + threadPIDs
	for _, pid := range old {
		if pid < end && pid > last {
			skipPIDs(pid - last)
			last, end = pid, pid+1+threadPIDs
		}
	}
	return slices.ContainsFunc(old, isLaterThread)
}

// KeepFromProgram uses up those of the old pids that the next program's threads or helpers could get.
// The very next one is left, as a server takes neither its own pid nor its parent's for another server's.
func KeepFromProgram(old []int) {
	const reach = 1000 // more than a start script and a server take before the server looks
	for _, pid := range old {
		if last := lastPID(); pid > last+1 && pid <= last+reach {
			skipPIDs(pid - last)
		}
	}
}
