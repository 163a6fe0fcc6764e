package memory

import (
	"path"

	"github.com/candor-init/candor/internal/linux"
)

// PIDLimit is a cgroup's limit on processes and threads, and how many it has.
type PIDLimit struct{ Max, Current int }

// PIDLimits returns the limits of candor's own cgroup and of those above it, as far as they are visible.
func PIDLimits() (limits []PIDLimit) {
	dir, _ := locate("pids", linux.ReadText("/proc/self/cgroup"), linux.ReadText("/proc/self/mountinfo"))
	for ; len(dir) > 1; dir = path.Dir(dir) {
		if most, ok := number([]byte(linux.ReadText(dir + "/pids.max"))); ok {
			current, _ := number([]byte(linux.ReadText(dir + "/pids.current")))
			limits = append(limits, PIDLimit{int(most), int(current)})
		}
	}
	return limits
}
