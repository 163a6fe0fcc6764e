package linux

import (
	"context"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
)

// poll is how often a process is looked at where the kernel gives no pidfd.
const poll = 100 * time.Millisecond

// Follow waits for the end of a process that need not be candor's child, and calls ended at once, as its status may take a moment.
// born is as a survey saw it. The kernel tells of the end, but not of a freeze, so /proc is polled only if frozen is not nil.
// The result means nothing once ctx is done.
func Follow(ctx context.Context, pid int, born uint64, frozen func(bool), ended func()) exitcode.Status {
	handle := openHandle(pid)
	defer handle.close()
	defer context.AfterFunc(ctx, handle.close)()
	if first, there := readStat(pid); there && first.started != born {
		handle.close() // Its pid belongs to another already.
	}
	for wasFrozen := false; ctx.Err() == nil; handle.await(frozen != nil) {
		s, ok := readStat(pid)
		switch {
		case !ok && unix.Kill(pid, 0) == nil: // /proc failed, not the process
			time.Sleep(poll)
		case !ok || s.started != born:
			ended()
			return handle.exitStatus()
		case s.dead():
			status, known := zombieStatus(pid, born)
			if ended(); known {
				return status
			}
			awaitReaping(s.parent)
			return handle.exitStatus()
		case frozen != nil && (s.state == 'T') != wasFrozen:
			wasFrozen = !wasFrozen
			frozen(wasFrozen)
		}
	}
	return exitcode.Status{Unknown: true}
}

// zombieStatus reads the status of a process that its parent has yet to reap. A reader
// who may not trace it is shown 0, and is told apart by not being shown its namespace.
func zombieStatus(pid int, born uint64) (status exitcode.Status, known bool) {
	read := func() {
		s, ok := readStat(pid)
		_, err := os.Readlink(file(pid, "ns/pid"))
		status, known = StatusOf(s.exitStatus), ok && s.started == born && (s.exitStatus != 0 || err == nil && showsSignals())
	}
	if read(); !known {
		asOwner(pid, read)
	}
	return status, known
}

// awaitReaping gives a parent a moment to reap its child. One that a stop has frozen is first let go by the next survey.
func awaitReaping(parent int) {
	const moment, mostMoments = 20 * time.Millisecond, 25
	for range mostMoments {
		s, _ := readStat(parent)
		time.Sleep(moment)
		if s.state != 'T' {
			return
		}
	}
}

// handle is a pidfd, or has no file where the kernel or a seccomp filter refuses one.
type handle struct {
	file *os.File
}

func openHandle(pid int) handle {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return handle{}
	}
	_ = unix.SetNonblock(fd, true)
	return handle{os.NewFile(uintptr(fd), "pidfd")}
}

func (h handle) close() { _ = h.file.Close() }

// await returns when the process has ended, or it is time to look whether it is frozen.
func (h handle) await(watchesFreeze bool) {
	var deadline time.Time
	if watchesFreeze {
		deadline = time.Now().Add(2 * time.Second)
	}
	conn, err := h.file.SyscallConn()
	if err != nil || h.file.SetReadDeadline(deadline) != nil {
		time.Sleep(poll)
		return
	}
	_ = conn.Read(func(fd uintptr) bool {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		return ready > 0
	})
}

// exitStatus asks for the status of a reaped process, which Linux keeps since 6.15.
func (h handle) exitStatus() exitcode.Status {
	status := exitcode.Status{Unknown: true}
	if conn, err := h.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) {
			info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
			if unix.IoctlPidfdInfo(int(fd), &info) == nil && info.Mask&unix.PIDFD_INFO_EXIT != 0 {
				status = StatusOf(syscall.WaitStatus(info.Exit_code))
			}
		})
	}
	return status
}
