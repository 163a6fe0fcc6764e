package memory

import (
	"os"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// processes is the container's process table.
type processes interface {
	largest() model.ProcessMemory
	// measure returns the zero Process if there is none with that pid, or it holds no memory.
	measure(pid int) model.ProcessMemory
}

// procDir is the path of /proc. Only those of its files are read that do not
// wait for a process's memory map, which is locked much of the time near the limit.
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
	size := (linux.ParseValue(status, "RssAnon:") + linux.ParseValue(status, "RssShmem:")) << 10
	if size == 0 {
		return model.ProcessMemory{}
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(status, "Name:\t"), "\n")
	return model.ProcessMemory{Name: name, PID: pid, Size: size}
}
