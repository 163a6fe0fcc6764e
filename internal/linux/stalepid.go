package linux

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// StalePID returns the pid in a lock file that an earlier database server left, such as Postgres's postmaster.pid, if that pid is unused
// or is one of candor's threads. Otherwise it returns 0, and leaves the new server to judge the pid.
//
// A new server tests the old pid with kill(pid, 0), and refuses to start if that succeeds, as it does for one of candor's threads. A
// thread can have that pid if the earlier server ran under another init, such as tini, and so got a lower pid than candor would give it.
// An unused pid is reported too, since a new process may get it before the server tests it.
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

// KeepPIDsFromThreads keeps candor's future threads from getting a pid in old, the sorted pids from old lock files, by forking until the
// kernel has handed those pids out. It reports whether a thread has such a pid already. candor must then exec itself for new threads.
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

// KeepPIDsFromProgram is called just before candor starts a program. It forks until none of that program's threads or children can get a
// pid in old, the pids from old lock files. An old pid that is the very next to be handed out is not used up: the database server or its
// parent will get it, and a server does not take its own pid or its parent's for another server's.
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
