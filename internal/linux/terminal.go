package linux

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Terminal is candor's controlling terminal, as found by [ForegroundTerminal].
type Terminal struct{ fd int }

// IsTerminal reports whether a descriptor is a terminal.
func IsTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// ForegroundTerminal returns the terminal on which candor's process group is in the foreground, or nil. candor can then hand the
// foreground to a child, so that the child can read the keyboard.
func ForegroundTerminal() *Terminal {
	for fd := range 3 {
		// TIOCGPGRP and getpgrp both give 0 for a group whose leader is outside the PID namespace, so they still match.
		if group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP); err == nil && int(group) == unix.Getpgrp() {
			return &Terminal{fd}
		}
	}
	return nil
}

// Release gives up the controlling terminal, so that a child's new session can take it. The kernel then sends
// candor SIGHUP and SIGCONT. Release reports false if it cannot, as when candor is not the session leader.
func (t *Terminal) Release() bool {
	session, _ := unix.Getsid(0)
	return session == unix.Getpid() && unix.IoctlSetInt(t.fd, unix.TIOCNOTTY, 0) == nil
}

// Reclaim makes candor's process group the foreground again, so that whoever started candor can use the terminal afterwards.
func (t *Terminal) Reclaim() {
	defer AllowBackgroundWrites()()
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, unix.Getpgrp())
}

// AllowBackgroundWrites lets the calling goroutine use the terminal while a child has the foreground, by blocking SIGTTOU on its thread.
// Otherwise a write or ioctl that the kernel denies to a background process would raise SIGTTOU and be retried for ever.
func AllowBackgroundWrites() (undo func()) {
	runtime.LockOSThread()
	var ttou, before unix.Sigset_t
	ttou.Val[0] = 1 << (unix.SIGTTOU - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &ttou, &before)
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
		runtime.UnlockOSThread()
	}
}
