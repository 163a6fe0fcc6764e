package memory

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
)

// Unreclaimable returns the memory that the kernel cannot free by dropping caches, which is
// what leads to an OOM kill. It allocates nothing, so that sampling never wakes Go's collector.
func (m *Cgroup) Unreclaimable() (size uint64, known bool) {
	var buffer [4096]byte
	stat := readFromStart(m.stat(), buffer[:])
	if m.files == &v1Files {
		// v1 does not say how much of the kernel's own memory is cache, so all of that is left out.
		anonymous, known := figure(stat, "total_rss ")
		return anonymous + sum(stat, "total_shmem "), known
	}
	anonymous, known := figure(stat, "anon ")
	return anonymous + sum(stat, "shmem ", "sock ") + unreclaimableKernel(stat), known
}

func unreclaimableKernel(stat []byte) uint64 {
	kernel, known := figure(stat, "kernel ")
	if !known { // Linux before 5.18 gives only the parts.
		return sum(stat, "kernel_stack ", "pagetables ", "percpu ", "slab_unreclaimable ")
	}
	return kernel - min(kernel, sum(stat, "slab_reclaimable "))
}

// figure returns the number on the line of memory.stat that starts with prefix.
func figure(stat []byte, prefix string) (n uint64, found bool) {
	for len(stat) > 0 {
		var line []byte
		line, stat, _ = bytes.Cut(stat, []byte("\n"))
		if rest, ok := bytes.CutPrefix(line, []byte(prefix)); ok {
			return number(rest)
		}
	}
	return 0, false
}

func sum(stat []byte, prefixes ...string) (total uint64) {
	for _, prefix := range prefixes {
		n, _ := figure(stat, prefix)
		total += n
	}
	return total
}

func number(text []byte) (n uint64, ok bool) {
	text = bytes.TrimSpace(text)
	if string(text) == "max" { // This is common, and ParseUint would allocate an error for it.
		return 0, false
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil
}

// KillsTogether reports whether an OOM kill takes every process in the cgroup, and so candor too.
// Kubernetes asks for that by default on v2. Otherwise the kernel picks one large process.
func (m *Cgroup) KillsTogether() bool {
	return strings.TrimSpace(linux.ReadText(m.dir+"memory.oom.group")) == "1"
}
