package memwatch

import (
	"os"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/kernfs"
)

// processes is the container's process table.
type processes interface {
	largest() Process
	// measure returns the zero Process if there is none with that pid, or it holds no memory.
	measure(pid int) Process
}

// procDir is the path of /proc. Only those of its files are read that do not
// wait for a process's memory map, which is locked much of the time near the limit.
type procDir string

func (d procDir) read(pid, file string) string {
	return kernfs.Read(string(d) + "/" + pid + "/" + file)
}

func (d procDir) largest() (largest Process) {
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

func (d procDir) measure(pid int) Process {
	status := d.read(strconv.Itoa(pid), "status")
	size := (kernfs.Value(status, "RssAnon:") + kernfs.Value(status, "RssShmem:")) << 10
	if size == 0 {
		return Process{}
	}
	name, _, _ := strings.Cut(strings.TrimPrefix(status, "Name:\t"), "\n")
	return Process{Name: name, PID: pid, Size: size}
}
