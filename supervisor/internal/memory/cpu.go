package memory

import "github.com/candor-init/candor/internal/linux"

// Throttled counts the periods in which the container has used up its CPU limit. It is 0 if that cannot be read.
func (m *Cgroup) Throttled() uint64 {
	path := "/sys/fs/cgroup/cpu/cpu.stat" // where a runtime mounts a container's own v1 controller
	if m != nil && m.files == &v2Files {
		path = m.dir + "cpu.stat"
	}
	return linux.ParseValue(linux.ReadText(path), "nr_throttled")
}
