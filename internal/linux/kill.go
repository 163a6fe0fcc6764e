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
// Without CAP_KILL even root may signal only its own user's processes, and hardened containers often keep
// only the CAP_SETUID that the entry point needs to switch user. Kill then uses that to send the signal as the
// target's user. It returns EPERM if it cannot do that either.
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
	// Each member is signalled by itself. Signalling the group once as each user would reach some members twice,
	// because candor's real uid also grants permission.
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
	// The uid reads as 0 for root, and for a process that has just exited. So retry without switching: switching to root is not safe,
	// because the thread would lose its capabilities when it switches back.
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
