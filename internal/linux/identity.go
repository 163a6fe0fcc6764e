package linux

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// AsUser runs access with another user's file permissions (setfsuid), or with candor's own if it may not switch.
func AsUser(uid, gid int, access func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setFileIdentity(unix.Geteuid(), unix.Getegid())
	setFileIdentity(uid, gid)
	access()
}

// asOwnerOf runs read with the file permissions of a process's user. Without CAP_SYS_PTRACE, which containers
// lack by default, the kernel shows a process's descriptors, environment and I/O counts only to that user.
func asOwnerOf(pid int, read func()) {
	status := readProc(pid, "status")
	AsUser(int(NumberAfter(status, "Uid:")), int(NumberAfter(status, "Gid:")), read)
}

func setFileIdentity(uid, gid int) {
	defer preserveDumpable()()
	defer preserveParentDeathSignal()()
	_ = unix.Setfsgid(gid)
	_ = unix.Setfsuid(uid)
}

// preserveParentDeathSignal saves the thread's parent-death signal, which whoever started candor may have set.
// A change of uid or gid clears it, so call this before the change, and restore after it.
func preserveParentDeathSignal() (restore func()) {
	sig := parentDeathSignal()
	return func() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(sig), 0, 0, 0) }
}

func parentDeathSignal() (sig int32) {
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&sig)), 0)
	return sig
}

// identityChanges counts the changes of uid or gid that are under way, and holds the dumpable flag from before the first.
var identityChanges struct {
	sync.Mutex
	inProgress     int
	dumpableBefore int
}

// preserveDumpable saves the process's dumpable flag, which a change of uid or gid clears, until restore. Without the flag
// the kernel hides candor's descriptors, and scripts that log to /proc/1/fd/1 fail.
//
// A child that candor starts as another user clears the flag too, because it shares candor's memory until its exec. Setting the flag
// meanwhile could let that user read the memory through the child, so it is restored only once no change of uid is in progress.
func preserveDumpable() (restore func()) {
	c := &identityChanges
	c.Lock()
	defer c.Unlock()
	if c.inProgress == 0 {
		c.dumpableBefore, _ = unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	}
	c.inProgress++
	return func() {
		c.Lock()
		defer c.Unlock()
		c.inProgress--
		if c.inProgress == 0 {
			_ = unix.Prctl(unix.PR_SET_DUMPABLE, uintptr(c.dumpableBefore), 0, 0, 0)
		}
	}
}

func hasCapability(capability uint) bool {
	header, data := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	return unix.Capget(&header, &data[0]) == nil && data[0].Effective&(1<<capability) != 0
}
