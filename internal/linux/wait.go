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

// Change is news of one child.
type Change struct {
	PID, Group int
	Mark       model.Mark
	Status     syscall.WaitStatus
	Name       string // if that was asked for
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

// announceChildren is the action that brings CHLD to the inbox. It would wake a thread for each
// orphan, to no purpose, so it is in force only while there is no child to wait for.
var announceChildren sigaction

// childNews holds a value after any number of SIGCHLDs.
var childNews = make(chan os.Signal, 1)

// forked holds a value after any number of forks. CHLD will not do for a child that candor has started: the
// kernel hands it to the thread that forked, even while that waits for a hung volume, and then wakes no other.
var forked = make(chan struct{}, 1)

func announceFork() {
	select {
	case forked <- struct{}{}:
	default:
	}
}

// Adopt makes candor the parent of its orphaned descendants. It is called once, after the subscription to signals and before the first child.
func Adopt() error {
	signal.Notify(childNews, syscall.SIGCHLD)
	announceChildren = setAction(syscall.SIGCHLD, sigaction{})
	// Go's runtime leaves these as it found them, and if ignored they would leak into the child.
	setAction(32, sigaction{})
	setAction(34, sigaction{})
	if os.Getpid() == 1 {
		return nil
	}
	return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
}

// AwaitChange blocks until Reap may have something to report. It reaps nothing
// itself, so a pid stays safe to signal until the loop has seen it end.
func AwaitChange() {
	if _, childless := peek(0); !childless {
		return
	}
	// With no child, waiting returns at once. An orphan that is adopted later announces its end by CHLD.
	setAction(syscall.SIGCHLD, announceChildren)
	defer setAction(syscall.SIGCHLD, sigaction{})
	if _, childless := peek(unix.WNOHANG); childless {
		select {
		case <-childNews:
		case <-forked:
		}
	}
}

// Reap collects one change without blocking. Its PID is 0 if there is none. With named, it also tells what the child last ran as.
func Reap(named bool) (change Change, childless bool) {
	pid, childless := peek(unix.WNOHANG)
	if pid == 0 {
		return Change{}, childless
	}
	change.Group, _ = unix.Getpgid(pid) // a zombie still has its group
	change.Mark = markOf(pid)
	if named {
		change.Name = strings.TrimSpace(ReadText(file(pid, "comm")))
	}
	for {
		reaped, err := syscall.Wait4(pid, &change.Status, unix.WNOHANG|unix.WUNTRACED|unix.WCONTINUED, nil)
		if !errors.Is(err, unix.EINTR) {
			change.PID = max(reaped, 0)
			return change, false
		}
	}
}
