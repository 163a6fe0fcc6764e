package memory

import (
	"path"

	"github.com/candor-init/candor/internal/linux"
)

// ThrottledPeriods counts the scheduler periods in which the container has used up its CPU limit. It returns 0 if that cannot be read.
// It also works on a nil Cgroup, since v1's CPU controller does not depend on the memory controller.
func (c *Cgroup) ThrottledPeriods() uint64 {
	path := "/sys/fs/cgroup/cpu/cpu.stat" // where a runtime mounts a container's own v1 controller
	if c != nil && c.files == &v2Files {
		path = c.dir + "cpu.stat"
	}
	return linux.NumberAfter(linux.ReadText(path), "nr_throttled")
}

// PIDLimit is a cgroup's limit on processes and threads (pids.max), and their present number (pids.current).
type PIDLimit struct{ Max, Current int }

// PIDLimits returns the limits of candor's own cgroup and of those above it, as far as they are visible.
func PIDLimits() (limits []PIDLimit) {
	dir, _ := ownCgroupDir("pids")
	for ; len(dir) > 1; dir = path.Dir(dir) {
		if limit, ok := parseNumber([]byte(linux.ReadText(dir + "/pids.max"))); ok {
			current, _ := parseNumber([]byte(linux.ReadText(dir + "/pids.current")))
			limits = append(limits, PIDLimit{int(limit), int(current)})
		}
	}
	return limits
}
