package linux

import (
	"errors"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Kill is kill(2) for a process, or for a process group if pid is negative. Any goroutine may call it.
//
// Without CAP_KILL even root may signal only its own user's processes. Hardened containers often drop CAP_KILL but keep
// CAP_SETUID, which the image's entry point needs to switch user. Kill then switches to the target's user to send the signal.
// It returns EPERM if it cannot switch either.
func Kill(pid int, sig syscall.Signal) error {
	if pid > 0 {
		return killProcess(pid, sig)
	}
	if hasCapability(unix.CAP_KILL) || !hasCapability(unix.CAP_SETUID) {
		return unix.Kill(pid, sig)
	}
	members := slices.DeleteFunc(visiblePIDs(), func(member int) bool {
		group, err := unix.Getpgid(member)
		return err != nil || group != -pid
	})
	if !slices.ContainsFunc(members, func(member int) bool { return errors.Is(unix.Kill(member, 0), unix.EPERM) }) {
		return unix.Kill(pid, sig)
	}
	// Signal the members one by one. Signalling the whole group once under each member's uid would reach some members twice,
	// because candor keeps its real uid when it switches, and so every call would also reach the members that run under that uid.
	var result error = unix.ESRCH
	for _, member := range members {
		// As with kill(2), the call succeeds if any member got the signal.
		if err := killProcess(member, sig); result != nil && !errors.Is(err, unix.ESRCH) {
			result = err
		}
	}
	return result
}

func killProcess(pid int, sig syscall.Signal) error {
	err := unix.Kill(pid, sig)
	if !errors.Is(err, unix.EPERM) || !hasCapability(unix.CAP_SETUID) {
		return err
	}
	uid := int(NumberAfter(readProc(pid, "status"), "Uid:"))
	// uid is 0 if the target runs as root, or has just exited and left no status file. In either case retry as candor's own user.
	// Switching to root is not safe: the kernel clears a thread's effective capabilities when it switches back from uid 0.
	if uid == 0 {
		return unix.Kill(pid, sig)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer preserveDumpable()()
	defer preserveParentDeathSignal()()
	own := unix.Geteuid()
	if setThreadEUID(uid) != 0 {
		return err
	}
	err = unix.Kill(pid, sig)
	// The saved uid is still candor's own, so switching back needs no privilege. It can fail only for lack of kernel memory.
	for setThreadEUID(own) == unix.ENOMEM {
		runtime.Gosched()
	}
	return err
}

// setThreadEUID sets the effective uid of the calling thread alone. syscall.Seteuid would set that of every thread.
func setThreadEUID(uid int) syscall.Errno {
	const unchanged = ^uintptr(0)
	_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(uid), unchanged)
	return errno
}
