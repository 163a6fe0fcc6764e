package memwatch

import (
	"os"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/kernfs"
)

// largestProcess finds the process in candor's cgroup with the most unreclaimable memory. It reads
// only files that do not wait for a process's memory map, which is locked much of the time near the limit.
func largestProcess(procDir string) (largest Process) {
	ownCgroup := kernfs.Read(procDir + "/self/cgroup")
	entries, _ := os.ReadDir(procDir)
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		dir := procDir + "/" + entry.Name()
		status := kernfs.Read(dir + "/status")
		size := (kernfs.Value(status, "RssAnon:") + kernfs.Value(status, "RssShmem:")) << 10
		// A pod may share its process namespace, and then other containers' processes are listed too.
		if size > largest.Size && kernfs.Read(dir+"/cgroup") == ownCgroup {
			name, _, _ := strings.Cut(strings.TrimPrefix(status, "Name:\t"), "\n")
			largest = Process{Name: name, PID: pid, Size: size}
		}
	}
	return largest
}
