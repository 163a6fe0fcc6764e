package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/kernfs"
)

const (
	// MostThreads is the most that threads.Reserve should be asked for. The runtime has a few of its own besides.
	MostThreads = 26
	// threadPIDs is how many pids are set aside for candor's threads. It may grow in a later
	// release only at a price: a pid file from an earlier one could then name a thread.
	threadPIDs = 40
)

// SkipThreadPIDs uses up the pids that are set aside for threads and that no thread has taken.
//
// Threads and processes draw their numbers from one sequence, and kill(pid, 0) succeeds for
// both. Go's runtime makes a varying number of threads. So a pid that a server had in one container
// could be a thread's in the next, and its launcher would take the old pid file for a live server's.
// After threads.Reserve and this, the threads lie below a fixed number, and the programs start at it.
func SkipThreadPIDs() {
	pids := openPIDSequence()
	pids.skipThrough(firstThread(pids.last) + threadPIDs - 1)
}

// pidSequence is the kernel's counter, from which each new process or thread gets its number.
type pidSequence struct {
	last  int
	flags uintptr // of the cheapest clone that takes one
}

func openPIDSequence() pidSequence {
	last, err := strconv.Atoi(strings.TrimSpace(kernfs.Read("/proc/sys/kernel/ns_last_pid")))
	if err != nil || !knowsClonePIDFD() {
		// It is an old kernel, a sandbox, or there is no /proc. Real forks are slow, but need nothing.
		last, _ = forkAndExit(0)
		return pidSequence{last: last}
	}
	// Asked to write the child's pidfd to address 0, Linux hands out a pid and then fails. That
	// costs a few microseconds, as a child that will never exist can share all that candor has.
	return pidSequence{last, unix.CLONE_PIDFD | unix.CLONE_VM | unix.CLONE_FILES | unix.CLONE_FS | unix.CLONE_SIGHAND}
}

func (s *pidSequence) skipThrough(pid int) {
	for ; s.last < pid; s.last++ {
		if _, errno := forkAndExit(s.flags); errno != 0 && errno != unix.EFAULT {
			return
		}
	}
}

// knowsClonePIDFD tries a pair of flags that Linux has refused since 5.2. Before that it ignored both.
func knowsClonePIDFD() bool {
	_, errno := forkAndExit(unix.CLONE_PIDFD | unix.CLONE_DETACHED)
	return errno == unix.EINVAL
}

// firstThread returns the lowest recent number that a thread other than the main one has. The count
// begins there, and not at candor's pid, because a script may have used many before it became candor.
// With none, it returns a number that leaves nothing to skip.
func firstThread(last int) int {
	for pid := max(1, last-threadPIDs+1); pid <= last; pid++ {
		if isLaterThread(pid) {
			return pid
		}
	}
	return last - threadPIDs
}

// isLaterThread reports whether pid is a thread of candor's other than the main one.
func isLaterThread(pid int) bool {
	return pid != os.Getpid() && unix.Tgkill(os.Getpid(), pid, 0) == nil
}

// forkAndExit makes a child that exits at once, and reaps it. The child has
// no runtime, so until its exit it must call nothing that could need one.
// It has no exit signal, which hides it from the goroutine that reaps.
//
//go:norace
func forkAndExit(flags uintptr) (int, syscall.Errno) {
	pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, flags, 0, 0, 0, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	if pid == 0 {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	for {
		if _, err := syscall.Wait4(int(pid), nil, unix.WALL, nil); !errors.Is(err, syscall.EINTR) {
			return int(pid), 0
		}
	}
}
