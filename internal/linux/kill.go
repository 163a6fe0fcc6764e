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
// just what the entry point needs to switch user. Kill then uses CAP_SETUID to send the signal as the
// target's user. It returns EPERM if it cannot do that either.
func Kill(pid int, sig syscall.Signal) error {
	if pid > 0 {
		return killProcess(pid, sig)
	}
	if hasCapability(unix.CAP_KILL) || !hasCapability(unix.CAP_SETUID) {
		return unix.Kill(pid, sig)
	}
	members := slices.DeleteFunc(visibleProcesses(), func(member int) bool {
		group, err := unix.Getpgid(member)
		return err != nil || group != -pid
	})
	if !slices.ContainsFunc(members, func(member int) bool { return errors.Is(unix.Kill(member, 0), unix.EPERM) }) {
		return unix.Kill(pid, sig)
	}
	// Signalling the group once as each user would reach some members twice, since candor's real uid counts too.
	var result error = unix.ESRCH
	for _, member := range members {
		// As with kill(2), one delivery is a success.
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
	uid := int(ParseValue(ReadText(file(pid, "status")), "Uid:"))
	// 0 also means that it has just ended. And a thread that visits root from another user loses its capabilities on the way back.
	if uid == 0 {
		return unix.Kill(pid, sig)
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer changeIdentity()()
	defer keepParentDeathSignal()()
	own := unix.Geteuid()
	if setThreadEUID(uid) != 0 {
		return err
	}
	err = unix.Kill(pid, sig)
	// The saved uid is still candor's own, so the way back needs no privilege, only a little of the kernel's memory.
	for setThreadEUID(own) == unix.ENOMEM {
		runtime.Gosched()
	}
	return err
}

// setThreadEUID changes only the calling thread, where syscall.Seteuid would change them all.
func setThreadEUID(uid int) syscall.Errno {
	const unchanged = ^uintptr(0)
	_, _, errno := unix.RawSyscall(unix.SYS_SETRESUID, unchanged, uintptr(uid), unchanged)
	return errno
}
