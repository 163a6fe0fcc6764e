package linux

import (
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// ProcUnreadable says, as a clause, what keeps candor from seeing its descendants in /proc. It is empty if nothing does.
func ProcUnreadable() string {
	switch {
	case !procIsOwn():
		return "/proc is not mounted for this container"
	case hidesProcesses():
		return "/proc is mounted with hidepid, which hides other users' processes from a candor without CAP_SYS_PTRACE"
	}
	return ""
}

func procIsOwn() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// showsSignals is false under gVisor, whose /proc has zeros for signal masks and exit statuses.
var showsSignals = sync.OnceValue(func() bool { return strings.Contains(ReadText("/proc/self/status"), "\nSigCgt:") })

var hidesProcesses = sync.OnceValue(func() (hides bool) {
	for mount := range strings.Lines(ReadText("/proc/self/mounts")) {
		if fields := strings.Fields(mount); len(fields) > 3 && fields[1] == "/proc" {
			hides = strings.Contains(fields[3], "hidepid=") // The last mount is the one on top.
		}
	}
	return hides && !hasCapability(unix.CAP_SYS_PTRACE)
})

func hasCapability(capability uint) bool {
	header, data := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	return unix.Capget(&header, &data[0]) == nil && data[0].Effective&(1<<capability) != 0
}
