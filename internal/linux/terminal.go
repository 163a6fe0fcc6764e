package linux

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// Terminal is candor's controlling terminal, of which it has the foreground.
type Terminal struct{ fd int }

// IsTerminal reports whether a descriptor is a terminal.
func IsTerminal(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return err == nil
}

// Foreground returns the terminal that candor can hand to a child, or nil.
func Foreground() *Terminal {
	for fd := range 3 {
		// Both numbers are 0 for a group whose leader is outside the PID namespace.
		if group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP); err == nil && int(group) == unix.Getpgrp() {
			return &Terminal{fd}
		}
	}
	return nil
}

// Release gives the terminal up, so that a child's new session can take it.
// It reports false if candor does not lead the session and so cannot. The
// kernel answers with HUP and CONT.
func (t *Terminal) Release() bool {
	session, _ := unix.Getsid(0)
	return session == unix.Getpid() && unix.IoctlSetInt(t.fd, unix.TIOCNOTTY, 0) == nil
}

// Reclaim takes the foreground back for whoever started candor.
func (t *Terminal) Reclaim() {
	defer AllowBackgroundWrites()()
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, unix.Getpgrp())
}

// AllowBackgroundWrites ties the calling goroutine to a thread that may use the
// terminal from the background. Elsewhere that raises TTOU and is retried for ever.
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
