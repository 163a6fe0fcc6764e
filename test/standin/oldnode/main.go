// Command oldnode stands in for the node that most users have: oldnode COMMAND...
//
// It becomes the command, with only Docker's default capabilities, and with
// a kernel that does not keep the exit status of a reaped process, as before Linux 6.15.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

var dockersCapabilities = []uintptr{
	unix.CAP_AUDIT_WRITE, unix.CAP_CHOWN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_FSETID, unix.CAP_KILL, unix.CAP_MKNOD,
	unix.CAP_NET_BIND_SERVICE, unix.CAP_NET_RAW, unix.CAP_SETFCAP, unix.CAP_SETGID, unix.CAP_SETPCAP, unix.CAP_SETUID, unix.CAP_SYS_CHROOT,
}

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: oldnode COMMAND...")
	}
	runtime.LockOSThread() // A filter and capabilities belong to one thread, which has to be the one that execs.
	path, err := exec.LookPath(os.Args[1])
	if err := errors.Join(err, refusePidfdInfo(), dropCapabilities()); err != nil {
		log.Fatal("oldnode: ", err)
	}
	log.Fatal("oldnode: ", syscall.Exec(path, os.Args[1:], os.Environ()))
}

// refusePidfdInfo relies on CAP_SYS_ADMIN. The other way to a filter is no_new_privs, which would break su and sudo.
func refusePidfdInfo() error {
	const (
		// Offsets in struct seccomp_data. The second is the low half of args[1] on a little-endian machine.
		call, request = 0, 24
		// The rest of a request is the size of its struct, which grows with the kernel.
		typeAndNumber = 0xffff

		load, mask, compare, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_ALU | unix.BPF_AND, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	)
	filter := []unix.SockFilter{
		{Code: load, K: call},
		{Code: compare, K: unix.SYS_IOCTL, Jf: 3},
		{Code: load, K: request},
		{Code: mask, K: typeAndNumber},
		{Code: compare, K: unix.PIDFD_GET_INFO & typeAndNumber, Jt: 1},
		{Code: answer, K: unix.SECCOMP_RET_ALLOW},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOTTY)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("installing the filter: %w", errno)
	}
	return nil
}

// dropCapabilities shrinks the bounding set and empties the inheritable one. At an exec, root gets what is in those two.
func dropCapabilities() error {
	for capability := range uintptr(64) {
		if slices.Contains(dockersCapabilities, capability) {
			continue
		}
		// EINVAL is for a number that this kernel does not use.
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0); err != nil && !errors.Is(err, unix.EINVAL) {
			return fmt.Errorf("dropping capability %d: %w", capability, err)
		}
	}
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return fmt.Errorf("reading the capabilities: %w", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return unix.Capset(&header, &sets[0])
}
