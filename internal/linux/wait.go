package linux

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// ChildEvent says that one of candor's children has exited, been stopped or been continued.
type ChildEvent struct {
	PID, Group int
	OwnerTag   model.OwnerTag // a number inherited from the process that candor started; shows which program an orphan came from
	Status     syscall.WaitStatus
	Name       string // from /proc/PID/comm, if Reap was asked to read it
}

// ExitStatusOf converts the wait status of a process that has exited or been killed.
func ExitStatusOf(status syscall.WaitStatus) exitcode.Status {
	if status.Signaled() {
		return exitcode.Status{Signal: status.Signal(), CoreDumped: status.CoreDump()}
	}
	return exitcode.Status{Code: status.ExitStatus()}
}

var (
	// sigchldHandler is Go's handler for SIGCHLD. It would needlessly wake a thread for each orphan's exit,
	// so it is installed only while candor has no child for waitid to block on.
	sigchldHandler sigaction
	// sigchldReceived holds a value after one or more SIGCHLDs.
	sigchldReceived = make(chan os.Signal, 1)
	// childForked holds a value after one or more forks. SIGCHLD is not reliable for a child that candor forks: the kernel
	// delivers the signal to the forking thread, even while that thread is blocked on a hung volume, and wakes no other.
	childForked = make(chan struct{}, 1)
)

func notifyForked() {
	select {
	case childForked <- struct{}{}:
	default:
	}
}

// BecomeSubreaper has the kernel reparent orphaned descendants to candor, and resets the actions of SIGCHLD and of signals 32 and 34,
// which C libraries reserve. Call it once, after candor's other calls of signal.Notify and before the first fork.
func BecomeSubreaper() error {
	signal.Notify(sigchldReceived, syscall.SIGCHLD)
	sigchldHandler = setSigaction(syscall.SIGCHLD, defaultAction)
	// Go's runtime leaves signals 32 and 34 as it found them. If they were ignored, each child would inherit that.
	setSigaction(32, defaultAction)
	setSigaction(34, defaultAction)
	if os.Getpid() == 1 {
		return nil
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// WaitForChildEvent blocks until [Reap] may have an event to return. It reaps nothing itself,
// so a child's pid cannot be reused, and stays safe to signal, until the caller of Reap has seen the exit.
func WaitForChildEvent() {
	if _, childless := peekEvent(0); !childless {
		return
	}
	// With no child, waitid returns at once. So wait for a fork, or for the SIGCHLD of an orphan that is reparented later.
	setSigaction(syscall.SIGCHLD, sigchldHandler)
	defer setSigaction(syscall.SIGCHLD, defaultAction)
	if _, childless := peekEvent(unix.WNOHANG); childless {
		select {
		case <-sigchldReceived:
		case <-childForked:
		}
	}
}

// Reap collects one child's event without blocking. The event's PID is 0 if there is none.
func Reap(readName bool) (event ChildEvent, childless bool) {
	pid, childless := peekEvent(unix.WNOHANG)
	if pid == 0 {
		return ChildEvent{}, childless
	}
	// A zombie still has its group, owner tag and name, so they are read before it is reaped.
	event.Group, _ = unix.Getpgid(pid)
	event.OwnerTag = ownerTagOf(pid)
	if readName {
		event.Name = strings.TrimSpace(readProc(pid, "comm"))
	}
	for {
		reaped, err := syscall.Wait4(pid, &event.Status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED, nil)
		if !errors.Is(err, unix.EINTR) {
			event.PID = max(reaped, 0)
			return event, false
		}
	}
}

// peekEvent returns the pid of a child that has an event, and leaves the event for Reap to collect.
func peekEvent(waitOptions uintptr) (pid int, childless bool) {
	for {
		var info struct { // the 64-bit layout of siginfo_t
			_   [4]int32
			pid int32
			_   [108]byte
		}
		_, _, errno := unix.Syscall6(unix.SYS_WAITID, unix.P_ALL, 0, uintptr(unsafe.Pointer(&info)),
			waitOptions|unix.WEXITED|unix.WSTOPPED|unix.WCONTINUED|unix.WNOWAIT, 0, 0)
		if errno != unix.EINTR {
			return int(info.pid), errno != 0
		}
	}
}

// sigaction holds the kernel's struct sigaction: the handler, the flags, the restorer and the mask.
type sigaction [4]uint64

var defaultAction sigaction

// setSigaction replaces what the kernel does with a signal, without the knowledge of Go's runtime.
func setSigaction(sig syscall.Signal, action sigaction) (previous sigaction) {
	const maskBytes = 8
	_, _, _ = syscall.RawSyscall6(syscall.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&previous)), maskBytes, 0, 0)
	return previous
}
