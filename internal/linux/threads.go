package linux

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// MaxThreads is the most that background.ReserveThreads should be asked for. The runtime has a few of its own besides.
	MaxThreads = 26
	// threadPIDs is how many pids are set aside for candor's threads. It may grow in a later
	// release only at a price: a pid file from an earlier one could then name a thread.
	threadPIDs = 40
)

// SkipThreadPIDs uses up the pids that are set aside for threads and that no thread has taken.
//
// Threads and processes draw their numbers from one sequence, and kill(pid, 0) succeeds for
// both. Go's runtime makes a varying number of threads. So a pid that a server had in one container
// could be a thread's in the next, and its launcher would take the old pid file for a live server's.
// After background.ReserveThreads and this, the threads lie below a fixed number, and the programs start at it.
//
// It must be called before anything reaps children, which would count these as orphans.
func SkipThreadPIDs() {
	last := lastPID()
	end := firstThread(last) + threadPIDs - 1
	// The forks are a third of candor's start, so two goroutines share them. They stop a little
	// short, since the runtime may meanwhile take a pid for a thread, and the rest is counted afresh.
	const short = 3
	half := (end - short - last) / 2
	var other sync.WaitGroup
	other.Go(func() { forkToFail(half) })
	forkToFail(half)
	other.Wait()
	forkToFail(end - lastPID())
}

// forkToFail makes and reaps n children that exit before any exec, as they cannot enter their working directory.
// That is several times as fast as forkAndExit, which copies candor's page tables.
func forkToFail(n int) {
	for range n {
		_, _ = syscall.ForkExec("", nil, &syscall.ProcAttr{Dir: os.DevNull})
	}
}

// lastPID returns the number that the kernel gave to the newest process or thread.
func lastPID() int {
	last, err := strconv.Atoi(strings.TrimSpace(ReadText("/proc/sys/kernel/ns_last_pid")))
	if err != nil { // a sandbox, or no /proc
		last = forkAndExit()
	}
	return last
}

// skipPIDs uses up the next n pids, or as many as it can. It is safe while another goroutine reaps children.
func skipPIDs(n int) {
	for n > 0 && forkAndExit() != 0 {
		n--
	}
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

// forkAndExit makes a child that exits at once, reaps it, and returns its pid or 0. The child has
// no runtime, so until its exit it must call nothing that could need one.
// It has no exit signal, which hides it from the goroutine that reaps.
//
//go:norace
func forkAndExit() int {
	pid, _, errno := syscall.RawSyscall6(syscall.SYS_CLONE, 0, 0, 0, 0, 0, 0)
	if errno != 0 {
		return 0
	}
	if pid == 0 {
		_, _, _ = syscall.RawSyscall6(syscall.SYS_EXIT_GROUP, 0, 0, 0, 0, 0, 0)
	}
	for {
		if _, err := syscall.Wait4(int(pid), nil, unix.WALL, nil); !errors.Is(err, syscall.EINTR) {
			return int(pid)
		}
	}
}
