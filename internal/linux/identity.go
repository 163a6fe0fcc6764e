package linux

import (
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Without CAP_SYS_PTRACE, which containers lack by default, the kernel shows a process's descriptors
// only to its own user. It hides them from that user too once the process has changed its identity.

// AsUser runs read with another user's right to see files, if candor may take that, and else with its own.
func AsUser(uid, gid int, read func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer setFileIdentity(unix.Geteuid(), unix.Getegid())
	setFileIdentity(uid, gid)
	read()
}

// asOwner is AsUser for the user of a process.
func asOwner(pid int, read func()) {
	status := ReadText(file(pid, "status"))
	AsUser(int(ParseValue(status, "Uid:")), int(ParseValue(status, "Gid:")), read)
}

func setFileIdentity(uid, gid int) {
	defer changeIdentity()()
	defer keepParentDeathSignal()()
	_ = unix.Setfsgid(gid)
	_ = unix.Setfsuid(uid)
}

// A change of identity cancels the thread's parent-death signal, which whoever started candor may have set.
func keepParentDeathSignal() (restore func()) {
	sig := parentDeathSignal()
	return func() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(sig), 0, 0, 0) }
}

func parentDeathSignal() (sig int32) {
	_, _, _ = unix.Syscall(unix.SYS_PRCTL, unix.PR_GET_PDEATHSIG, uintptr(unsafe.Pointer(&sig)), 0)
	return sig
}

var identityChanges struct {
	sync.Mutex
	underWay int
	dumpable int // as it was before them
}

// changeIdentity keeps a change from hiding candor's own descriptors, since scripts log to /proc/1/fd/1.
// A child that switches user makes one too, as it shares candor's memory until its exec. That user
// must not get at the memory, so the descriptors are shown again only when no change is under way.
func changeIdentity() (done func()) {
	c := &identityChanges
	c.Lock()
	defer c.Unlock()
	if c.underWay == 0 {
		c.dumpable, _ = unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)
	}
	c.underWay++
	return func() {
		c.Lock()
		defer c.Unlock()
		c.underWay--
		if c.underWay == 0 {
			_ = unix.Prctl(unix.PR_SET_DUMPABLE, uintptr(c.dumpable), 0, 0, 0)
		}
	}
}
