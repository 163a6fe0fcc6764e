package memory

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
)

// Cgroup is one memory cgroup. Reading it never blocks.
type Cgroup struct {
	dir   string
	files *files
	// Both are the events file, kept open so that it is readable with no descriptor to spare.
	events, watched int
	// These are opened on first use and then kept, which saves a third of the cost of a sample.
	stat, limit func() int
}

type files struct{ events, limit, usage, peak, inactiveKey string }

var (
	v1Files = files{"memory.oom_control", "memory.limit_in_bytes", "memory.usage_in_bytes", "memory.max_usage_in_bytes", "total_inactive_file"}
	v2Files = files{"memory.events", "memory.max", "memory.current", "memory.peak", "inactive_file"}
)

// OwnCgroup returns candor's memory cgroup, or nil if its OOM kills cannot be counted.
func OwnCgroup() *Cgroup {
	dir, v1 := locate("memory", linux.ReadText("/proc/self/cgroup"), linux.ReadText("/proc/self/mountinfo"))
	if dir == "" {
		return nil
	}
	return open(dir, v1)
}

func open(dir string, v1 bool) *Cgroup {
	m := &Cgroup{dir: dir + "/", files: &v2Files}
	if v1 {
		m.files = &v1Files
	}
	m.stat, m.limit = m.keepOpen("memory.stat"), m.keepOpen(m.files.limit)
	for _, fd := range []*int{&m.events, &m.watched} {
		var err error
		*fd, err = unix.Open(m.dir+m.files.events, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil
		}
	}
	return m
}

func (m *Cgroup) keepOpen(file string) func() int {
	return sync.OnceValue(func() int {
		fd, _ := unix.Open(m.dir+file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		return fd
	})
}

// readFromStart returns the file's present content, or nothing if it cannot be read.
func readFromStart(fd int, buffer []byte) []byte {
	n, _ := unix.Pread(fd, buffer, 0)
	return buffer[:max(n, 0)]
}

// OOMKills returns how many processes the kernel has killed in the cgroup.
func (m *Cgroup) OOMKills() uint64 { return oomKills(m.events) }

func oomKills(events int) uint64 {
	var buffer [512]byte
	return sum(readFromStart(events, buffer[:]), "oom_kill ")
}

// Limit returns the memory limit in bytes, or 0 if there is none.
func (m *Cgroup) Limit() uint64 {
	const v1Unlimited = 1 << 62
	var buffer [32]byte
	if limit, ok := number(readFromStart(m.limit(), buffer[:])); ok && limit < v1Unlimited {
		return limit
	}
	return 0
}

// Peak returns the highest usage so far, or 0 if the kernel does not tell.
func (m *Cgroup) Peak() uint64 { return m.figureIn(m.files.peak) }

// WorkingSet returns usage less inactive page cache, as the kubelet counts it.
func (m *Cgroup) WorkingSet() uint64 {
	usage := m.figureIn(m.files.usage)
	return usage - min(usage, linux.ParseValue(linux.ReadText(m.dir+"memory.stat"), m.files.inactiveKey))
}

// Watch calls risen whenever the count of OOM kills has risen, from seen on. It never returns.
func (m *Cgroup) Watch(seen uint64, risen func()) {
	var sleeper background.Sleeper
	for {
		// On v2 a read also arms the notification, so this descriptor is not shared.
		if kills := oomKills(m.watched); kills > seen {
			seen = kills
			risen()
		}
		if m.files == &v1Files {
			// v1 notifies only through a writable mount, which containers do not get.
			sleeper.Sleep(2 * time.Second)
			continue
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(m.watched), Events: unix.POLLPRI}}, -1)
		time.Sleep(50 * time.Millisecond) // at its limit, a cgroup notifies a hundred times a second
	}
}

// NodeOOMKills returns the OOM kills on the whole node since it booted. Like a sample, it leaves next to no garbage.
func NodeOOMKills() uint64 {
	fd, err := unix.Open("/proc/vmstat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var buffer [8192]byte // The line comes after about 3,000 bytes, and a read gives at most a page.
	size := 0
	for n := 1; n > 0; size += max(n, 0) {
		n, _ = unix.Read(fd, buffer[size:])
	}
	return sum(buffer[:size], "oom_kill ")
}

func (m *Cgroup) figureIn(file string) uint64 {
	n, _ := number([]byte(linux.ReadText(m.dir + file)))
	return n
}

// OLD PACKAGE COMMENT, to be folded in:
// Package cgroup reads the memory use and the limits of candor's own cgroup, v1 or v2.
