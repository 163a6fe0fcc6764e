package linux

import (
	"context"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
)

const (
	// exitPollInterval is how often /proc is polled for an exit where the kernel gives no pidfd.
	exitPollInterval = 100 * time.Millisecond
	// freezePollInterval is how often /proc is polled for a SIGSTOP or SIGCONT, which a pidfd does not report.
	freezePollInterval = 2 * time.Second
)

// WaitForExit waits for the exit of a process that need not be candor's child, and returns its exit status, which may be unknown.
// startTicks, its start time in /proc/PID/stat, guards against the reuse of the pid. The result is meaningless once ctx is done.
//
// onFreeze, unless nil, is called when the process is frozen by a signal such as SIGSTOP, or continued.
// onExit is called as soon as the exit is seen, because finding the exit status can take longer.
func WaitForExit(ctx context.Context, pid int, startTicks uint64, onFreeze func(frozen bool), onExit func()) exitcode.Status {
	handle := openPidfd(pid)
	defer handle.close()
	defer context.AfterFunc(ctx, handle.close)()
	if s, ok := readStat(pid); ok && s.startTicks != startTicks {
		handle.close() // The pid has been reused, so the pidfd refers to another process.
	}
	for frozen := false; ctx.Err() == nil; handle.wait(onFreeze != nil) {
		s, ok := readStat(pid)
		switch {
		case !ok && unix.Kill(pid, 0) == nil: // The process exists, but /proc could not be read.
			time.Sleep(exitPollInterval)
		case !ok || s.startTicks != startTicks:
			onExit()
			return handle.exitStatus()
		case s.dead():
			status, known := zombieExitStatus(pid, startTicks)
			onExit()
			if known {
				return status
			}
			letParentReap(s.parent)
			return handle.exitStatus()
		case onFreeze != nil && s.stopped() != frozen:
			frozen = s.stopped()
			onFreeze(frozen)
		}
	}
	return exitcode.Status{Unknown: true}
}

// zombieExitStatus reads the exit status of a process that its parent has not reaped yet. /proc shows 0 to a reader
// who may not ptrace the process. So a 0 is trusted only if the link ns/pid, which needs the same right, is readable.
func zombieExitStatus(pid int, startTicks uint64) (status exitcode.Status, known bool) {
	read := func() {
		s, ok := readStat(pid)
		_, err := os.Readlink(procPath(pid, "ns/pid"))
		trusted := s.exitStatus != 0 || err == nil && procShowsSignals()
		status, known = ExitStatusOf(s.exitStatus), ok && s.startTicks == startTicks && trusted
	}
	if read(); !known {
		asOwnerOf(pid, read)
	}
	return status, known
}

// letParentReap gives a parent 20 ms to reap its child, since a pidfd has the exit status only after that. It waits up to 500 ms while
// the parent is frozen by SIGSTOP. candor briefly does that to su during a shutdown, as su kills its child 2 s after a SIGTERM.
func letParentReap(parent int) {
	const interval, maxPolls = 20 * time.Millisecond, 25
	for range maxPolls {
		s, _ := readStat(parent)
		time.Sleep(interval)
		if !s.stopped() {
			return
		}
	}
}

// pidfd is a file descriptor that refers to a process. Its file is nil if the kernel or a seccomp filter refuses pidfd_open.
type pidfd struct{ file *os.File }

func openPidfd(pid int) pidfd {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return pidfd{}
	}
	_ = unix.SetNonblock(fd, true)
	return pidfd{os.NewFile(uintptr(fd), "pidfd")}
}

func (p pidfd) close() { _ = p.file.Close() }

// wait returns when the process has exited, or when it is time to poll /proc again.
func (p pidfd) wait(pollForFreeze bool) {
	var deadline time.Time
	if pollForFreeze {
		deadline = time.Now().Add(freezePollInterval)
	}
	conn, err := p.file.SyscallConn()
	if err != nil || p.file.SetReadDeadline(deadline) != nil {
		time.Sleep(exitPollInterval)
		return
	}
	_ = conn.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}

// exitStatus returns the exit status of a process that has been reaped. It is unknown before Linux 6.15.
func (p pidfd) exitStatus() exitcode.Status {
	status := exitcode.Status{Unknown: true}
	if conn, err := p.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
			if unix.IoctlPidfdInfo(int(fd), &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
				status = ExitStatusOf(syscall.WaitStatus(info.Exit_code))
			}
		})
	}
	return status
}
