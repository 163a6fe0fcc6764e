package cgroup

import (
	"path"

	"github.com/candor-init/candor/internal/kernfs"
)

// PIDLimit is a cgroup's limit on processes and threads, and how many it has.
type PIDLimit struct{ Max, Current int }

// PIDLimits returns the limits of candor's own cgroup and of those above it, as far as they are visible.
func PIDLimits() (limits []PIDLimit) {
	dir, _ := locate("pids", kernfs.Read("/proc/self/cgroup"), kernfs.Read("/proc/self/mountinfo"))
	for ; len(dir) > 1; dir = path.Dir(dir) {
		if most, ok := number([]byte(kernfs.Read(dir + "/pids.max"))); ok {
			current, _ := number([]byte(kernfs.Read(dir + "/pids.current")))
			limits = append(limits, PIDLimit{int(most), int(current)})
		}
	}
	return limits
}
