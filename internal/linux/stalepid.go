package linux

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// StalePID returns the pid in a server's old lock file if that pid cannot be a running server's, or else 0.
//
// A server tests the old pid with kill(pid, 0), and refuses to start if that succeeds, as it does for one of candor's threads.
// [SkipThreadPIDs] keeps threads off the pids of servers that ran under candor, but not of those that ran under another init.
// An unused pid is stale too, since a new process may get it before the server tests it.
// A pid that belongs to another process is left for the server to judge.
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

// ReadPIDFiles returns the pids that these pid files name, lowest first. It can block on a hung volume.
func ReadPIDFiles(paths []string) (pids []int) {
	for _, path := range paths {
		if pid := parsePID(readHead(path)); pid != 0 {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// KeepPIDsFromThreads keeps candor's future threads from getting a pid in old, the sorted pids from old lock files, by forking until
// the kernel has handed those pids out. It reports whether a thread has one already, which only an exec of candor can undo.
func KeepPIDsFromThreads(old []int) (taken bool) {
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

// KeepPIDsFromProgram forks until no thread or child of the next program can get a pid in old, the pids from old lock files. The very
// next pid is left alone: it will be the server's own or its parent's, and a server mistakes neither for another server.
func KeepPIDsFromProgram(old []int) {
	const reach = 1000 // more pids than a start script and a server use before the server tests the old pid
	for _, pid := range old {
		if last := lastPID(); pid > last+1 && pid <= last+reach {
			skipPIDs(pid - last)
		}
	}
}

// PIDFile reads a server's pid file, and ignores what an earlier run left in it. Any call can block on a hung volume.
type PIDFile struct {
	path  string
	stale pidFileVersion
}

type pidFileVersion struct {
	pid      int
	modified unix.Timespec
}

// NewPIDFile is called before the server starts, and remembers the file's present content as stale.
func NewPIDFile(path string) *PIDFile { return &PIDFile{path, readPIDFile(path)} }

func readPIDFile(path string) pidFileVersion {
	var info unix.Stat_t
	_ = unix.Stat(path, &info)
	return pidFileVersion{parsePID(readHead(path)), info.Mtim}
}

// parsePID returns the number on the first line, or 0. A negative number, which Postgres writes in single-user mode, gives 0.
func parsePID(content []byte) int {
	line, _, _ := bytes.Cut(content, []byte("\n"))
	pid, err := strconv.ParseUint(string(bytes.TrimSpace(line)), 10, 31)
	if err != nil {
		return 0
	}
	return int(pid)
}

// Read returns the pid that the file names, or 0 if the file is missing or still has its stale content.
func (f *PIDFile) Read() int {
	if version := readPIDFile(f.path); version != f.stale {
		return version.pid
	}
	return 0
}
