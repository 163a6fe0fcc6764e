// Package memory reads candor's own cgroup, v1 or v2: its memory use, its limits and its OOM kills. Start at cgroup.go.
//
// It also samples the container's memory (sampler.go). An OOM kill may kill candor too, so the samples are saved as they come, and
// the restarted container's candor uses them to explain the death. They also drive --stop-at-memory, a clean stop before an OOM kill.
package memory

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
)

// Cgroup is one memory cgroup. Reading it never blocks.
type Cgroup struct {
	dir   string
	files *fileNames // &v1Files or &v2Files
	// eventsFD (for OOMKills) and watchFD (for WatchOOMKills) hold files.events open, so that it can be read when no descriptor is free.
	eventsFD, watchFD int
	// statFD and limitFD open their files on first use and keep them open, which saves a third of the cost of a sample.
	statFD, limitFD func() int
}

// fileNames is the names that differ between cgroup v1 and v2. inactiveKey is a key in memory.stat, and the rest are files.
type fileNames struct{ events, limit, usage, peak, inactiveKey string }

var (
	v1Files = fileNames{
		events: "memory.oom_control", limit: "memory.limit_in_bytes", usage: "memory.usage_in_bytes", peak: "memory.max_usage_in_bytes",
		inactiveKey: "total_inactive_file",
	}
	v2Files = fileNames{events: "memory.events", limit: "memory.max", usage: "memory.current", peak: "memory.peak", inactiveKey: "inactive_file"}
)

// OwnCgroup returns candor's memory cgroup, or nil if its OOM kills cannot be counted.
func OwnCgroup() *Cgroup {
	dir, v1 := ownCgroupDir("memory")
	if dir == "" {
		return nil
	}
	return openCgroup(dir, v1)
}

func openCgroup(dir string, v1 bool) *Cgroup {
	c := &Cgroup{dir: dir + "/", files: &v2Files}
	if v1 {
		c.files = &v1Files
	}
	c.statFD, c.limitFD = c.openOnFirstUse("memory.stat"), c.openOnFirstUse(c.files.limit)
	for _, fd := range []*int{&c.eventsFD, &c.watchFD} {
		var err error
		*fd, err = unix.Open(c.dir+c.files.events, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil
		}
	}
	return c
}

func (c *Cgroup) openOnFirstUse(file string) func() int {
	return sync.OnceValue(func() int {
		fd, _ := unix.Open(c.dir+file, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		return fd
	})
}

// OOMKills returns how many processes the kernel has killed in the cgroup.
func (c *Cgroup) OOMKills() uint64 { return readOOMKills(c.eventsFD) }

func readOOMKills(eventsFD int) uint64 {
	var buffer [512]byte
	return sumFields(readFromStart(eventsFD, buffer[:]), "oom_kill ")
}

// Limit returns the memory limit in bytes, or 0 if there is none.
func (c *Cgroup) Limit() uint64 {
	const v1Unlimited = 1 << 62
	var buffer [32]byte
	if limit, ok := parseNumber(readFromStart(c.limitFD(), buffer[:])); ok && limit < v1Unlimited {
		return limit
	}
	return 0
}

// Peak returns the highest usage so far, or 0 if the kernel does not report it.
func (c *Cgroup) Peak() uint64 { return c.readNumber(c.files.peak) }

// WorkingSet returns usage less inactive page cache, as the kubelet counts it.
func (c *Cgroup) WorkingSet() uint64 {
	usage := c.readNumber(c.files.usage)
	return usage - min(usage, linux.NumberAfter(linux.ReadText(c.dir+"memory.stat"), c.files.inactiveKey))
}

// WatchOOMKills calls onKill each time that the count of OOM kills rises. seen is the count to start from. It never returns.
func (c *Cgroup) WatchOOMKills(seen uint64, onKill func()) {
	var sleeper background.PreciseSleeper
	for {
		// On v2, poll wakes for changes since the descriptor's last read, so another reader of watchFD could hide a kill.
		if kills := readOOMKills(c.watchFD); kills > seen {
			seen = kills
			onKill()
		}
		if c.files == &v1Files {
			// Poll on a timer, since v1 notifies only through a writable mount, which containers do not get.
			sleeper.Sleep(2 * time.Second)
			continue
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(c.watchFD), Events: unix.POLLPRI}}, -1)
		time.Sleep(50 * time.Millisecond) // Limit the rate: at its memory limit, a cgroup notifies a hundred times a second.
	}
}

// NodeOOMKills returns the OOM kills on the whole machine since it booted. It barely allocates, since it runs when memory is short.
func NodeOOMKills() uint64 {
	fd, err := unix.Open("/proc/vmstat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var buffer [8192]byte // The oom_kill line comes after about 3,000 bytes, and a read gives at most a page.
	size := 0
	for n := 1; n > 0; size += max(n, 0) {
		n, _ = unix.Read(fd, buffer[size:])
	}
	return sumFields(buffer[:size], "oom_kill ")
}

func (c *Cgroup) readNumber(file string) uint64 {
	n, _ := parseNumber([]byte(linux.ReadText(c.dir + file)))
	return n
}

// KillsTogether reports whether an OOM kill takes every process in the cgroup, and so candor too.
// Kubernetes asks for that by default on v2. Otherwise the kernel picks one large process.
func (c *Cgroup) KillsTogether() bool {
	return strings.TrimSpace(linux.ReadText(c.dir+"memory.oom.group")) == "1"
}

// Unreclaimable returns the memory that the kernel cannot free by dropping caches, which is
// what leads to an OOM kill. It allocates nothing, so that sampling never starts a garbage collection.
func (c *Cgroup) Unreclaimable() (size uint64, known bool) {
	var buffer [4096]byte
	stat := readFromStart(c.statFD(), buffer[:])
	if c.files == &v1Files {
		// v1 does not say how much of the kernel's own memory is cache, so all of that is left out.
		anonymous, known := parseField(stat, "total_rss ")
		return anonymous + sumFields(stat, "total_shmem "), known
	}
	anonymous, known := parseField(stat, "anon ")
	return anonymous + sumFields(stat, "shmem ", "sock ") + unreclaimableKernel(stat), known
}

// unreclaimableKernel returns the kernel's own memory less its caches, from v2's memory.stat.
func unreclaimableKernel(stat []byte) uint64 {
	kernel, known := parseField(stat, "kernel ")
	if !known { // Linux before 5.18 gives only the parts.
		return sumFields(stat, "kernel_stack ", "pagetables ", "percpu ", "slab_unreclaimable ")
	}
	return kernel - min(kernel, sumFields(stat, "slab_reclaimable "))
}

// parseField returns the number on the line that starts with prefix, in a file like memory.stat. It allocates nothing.
func parseField(stat []byte, prefix string) (n uint64, found bool) {
	for len(stat) > 0 {
		var line []byte
		line, stat, _ = bytes.Cut(stat, []byte("\n"))
		if rest, ok := bytes.CutPrefix(line, []byte(prefix)); ok {
			return parseNumber(rest)
		}
	}
	return 0, false
}

func sumFields(stat []byte, prefixes ...string) (total uint64) {
	for _, prefix := range prefixes {
		n, _ := parseField(stat, prefix)
		total += n
	}
	return total
}

func parseNumber(text []byte) (n uint64, ok bool) {
	text = bytes.TrimSpace(text)
	if string(text) == "max" { // "max" means no limit, and ParseUint would allocate an error for it at each sample.
		return 0, false
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}

// readFromStart returns the file's present content, or nothing if it cannot be read.
func readFromStart(fd int, buffer []byte) []byte {
	n, _ := unix.Pread(fd, buffer, 0)
	return buffer[:max(n, 0)]
}
