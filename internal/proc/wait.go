package proc

import (
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/kernfs"
	"github.com/candor-init/candor/internal/process"
)

// Change is news of one child.
type Change struct {
	PID, Group int
	Mark       process.Mark
	Status     syscall.WaitStatus
	Name       string // only from ReapNaming
}

// StatusOf converts the wait status of a process that has ended.
func StatusOf(status syscall.WaitStatus) exitcode.Status {
	if status.Signaled() {
		return exitcode.Status{Signal: status.Signal(), CoreDumped: status.CoreDump()}
	}
	return exitcode.Status{Code: status.ExitStatus()}
}

// siginfo is the 64-bit layout of siginfo_t, as far as waitid fills it.
type siginfo struct {
	_   [4]int32
	pid int32
	_   [108]byte
}

// peek returns a child that has news, and leaves the news for Reap.
func peek(options uintptr) (pid int, childless bool) {
	for {
		var info siginfo
		_, _, errno := unix.Syscall6(unix.SYS_WAITID, unix.P_ALL, 0, uintptr(unsafe.Pointer(&info)),
			options|unix.WEXITED|unix.WSTOPPED|unix.WCONTINUED|unix.WNOWAIT, 0, 0)
		if errno != unix.EINTR {
			return int(info.pid), errno != 0
		}
	}
}

// action is the kernel's struct sigaction. The zero one is the default action.
type action [4]uint64

func setAction(sig syscall.Signal, next action) (previous action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&next)), uintptr(unsafe.Pointer(&previous)), 8, 0, 0)
	return previous
}

// runtimeHandler is Go's handler for CHLD, which would wake a thread for each orphan, to no purpose.
var runtimeHandler action

// Adopt makes candor the parent of its orphaned descendants, and is called once, before the first child.
func Adopt() error {
	runtimeHandler = setAction(syscall.SIGCHLD, action{})
	// Go's runtime leaves these as it found them, and if ignored they would leak into the child.
	setAction(32, action{})
	setAction(34, action{})
	if os.Getpid() == 1 {
		return nil
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// AwaitChange blocks until Reap has something to report. It reaps nothing
// itself, so a pid stays safe to signal until the loop has seen it end.
func AwaitChange() {
	if _, childless := peek(0); !childless {
		return
	}
	// With no child, waiting returns at once; a later child announces itself by CHLD.
	chld := make(chan os.Signal, 1)
	signal.Notify(chld, syscall.SIGCHLD)
	defer signal.Stop(chld)
	setAction(syscall.SIGCHLD, runtimeHandler)
	defer setAction(syscall.SIGCHLD, action{})
	if _, childless := peek(unix.WNOHANG); childless {
		<-chld
	}
}

// Reap collects one change without blocking. Its PID is 0 if there is none.
func Reap() (change Change, childless bool) { return ReapNaming(func(int) bool { return false }) }

// ReapNaming is Reap, and also tells what a child last ran as, if that is wanted.
func ReapNaming(wanted func(pid int) bool) (change Change, childless bool) {
	pid, childless := peek(unix.WNOHANG)
	if pid == 0 {
		return Change{}, childless
	}
	change.Group, _ = unix.Getpgid(pid) // a zombie still has its group
	change.Mark = markOf(pid)
	if wanted(pid) {
		change.Name = strings.TrimSpace(kernfs.Read(file(pid, "comm")))
	}
	for {
		reaped, err := syscall.Wait4(pid, &change.Status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED, nil)
		if !errors.Is(err, unix.EINTR) {
			change.PID = max(reaped, 0)
			return change, false
		}
	}
}
