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
	// MaxThreads is the most threads that candor should have Go's runtime create in advance, with background.ReserveThreads. It is below
	// threadPIDs to leave room for the threads that the runtime makes for itself.
	MaxThreads = 26
	// threadPIDs is how many pids are set aside for candor's threads (see SkipThreadPIDs). Avoid raising it: after an upgrade of candor,
	// a thread could then get the pid that a database server wrote to its pid file under the older release.
	threadPIDs = 40
)

// SkipThreadPIDs forks short-lived children to use up those of the threadPIDs pids that no thread of candor's has taken.
//
// Threads and processes draw their numbers from one sequence, and kill(pid, 0) succeeds for both. Go's runtime makes a varying number of
// threads. So the pid that a database server had in one container could be a thread's after a restart, and the server or its start
// script would take the old pid file for a live server's. Once candor has made its threads in advance (background.ReserveThreads) and
// called SkipThreadPIDs, its threads lie below a fixed pid, and the processes that it starts get that pid and higher ones.
//
// Call it before the goroutine that reaps children starts, or that goroutine would count the short-lived children as orphans.
func SkipThreadPIDs() {
	last := lastPID()
	end := firstThread(last) + threadPIDs - 1
	// The forks take a third of candor's start-up time, so two goroutines share them. The two stop a few pids short of end, since the
	// runtime may meanwhile take a pid for a thread. The last call of forkToFail uses up whatever remains.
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
	if err != nil { // /proc is not mounted, or a sandboxed kernel lacks this file.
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

// firstThread returns the first pid of the range that is set aside for threads: the lowest of the threadPIDs pids up to last that is a
// thread of candor's other than the main one. candor's own pid would not do, because a script may have used many pids before it exec'd
// candor. With no such thread, firstThread returns a number so low that the range is already used up.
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

// forkAndExit makes a child that exits at once, reaps it, and returns its pid, or 0 if the fork fails. Go's runtime does not work in the
// child, so the child may make only raw system calls. The clone flags ask for no SIGCHLD at its exit, so a wait without __WALL, such as
// that of candor's goroutine that reaps children, does not see the child.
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
