package memory

import (
	"os"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// processTable measures the memory of the container's processes. procDir implements it, and tests have a fake.
type processTable interface {
	largest() model.ProcessMemory
	// measure returns the zero value if no process has that pid, or if the process has no memory.
	measure(pid int) model.ProcessMemory
}

// procDir is the path of /proc. Its methods read only status and cgroup files. Others, such as smaps and cmdline,
// wait for the lock on a process's memory map, which is taken much of the time near the memory limit.
type procDir string

func (d procDir) read(pid, file string) string {
	return linux.ReadText(string(d) + "/" + pid + "/" + file)
}

func (d procDir) largest() (largest model.ProcessMemory) {
	ownCgroup := d.read("self", "cgroup")
	entries, _ := os.ReadDir(string(d))
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// A pod may share its process namespace, and then other containers' processes are listed too.
		if p := d.measure(pid); p.Size > largest.Size && d.read(entry.Name(), "cgroup") == ownCgroup {
			largest = p
		}
	}
	return largest
}

func (d procDir) measure(pid int) model.ProcessMemory {
	status := d.read(strconv.Itoa(pid), "status")
	size := (linux.NumberAfter(status, "RssAnon:") + linux.NumberAfter(status, "RssShmem:")) << 10
	if size == 0 {
		return model.ProcessMemory{}
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(status, "Name:\t"), "\n")
	return model.ProcessMemory{Name: name, PID: pid, Size: size}
}
