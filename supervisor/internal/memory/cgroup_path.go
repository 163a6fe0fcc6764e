package memory

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
)

// ownCgroupDir returns the directory of candor's cgroup for a controller, or "" if none is mounted.
func ownCgroupDir(controller string) (dir string, v1 bool) {
	return cgroupDir(controller, linux.ReadText("/proc/self/cgroup"), linux.ReadText("/proc/self/mountinfo"))
}

// cgroupDir finds the directory of the caller's cgroup for a controller, given the contents
// of /proc/self/cgroup and /proc/self/mountinfo. It returns "" if none is mounted.
func cgroupDir(controller, membership, mountinfo string) (dir string, v1 bool) {
	own := ""
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		switch {
		case len(fields) != 3:
		case slices.Contains(strings.Split(fields[1], ","), controller):
			own, v1 = fields[2], true
		case fields[0] == "0" && !v1:
			own = fields[2]
		}
	}
	if own == "" {
		return "", false
	}
	for line := range strings.Lines(mountinfo) {
		mount, filesystem, ok := strings.Cut(line, " - cgroup")
		if !ok {
			continue
		}
		isV2 := strings.HasPrefix(filesystem, "2 ")
		fields := strings.Fields(mount)
		hasController := isV2 || slices.Contains(strings.Split(strings.TrimSpace(filesystem), ","), controller)
		if len(fields) < 5 || isV2 == v1 || !hasController {
			continue
		}
		// Without a cgroup namespace the mount's root is the container's own
		// cgroup, while /proc/self/cgroup still shows the full path.
		root := strings.TrimSuffix(unescape(fields[3]), "/")
		if rest, ok := strings.CutPrefix(own, root); ok && (rest == "" || rest[0] == '/') && !strings.HasPrefix(rest, "/..") {
			dir = path.Join(unescape(fields[4]), rest)
		}
	}
	return dir, v1
}

// unescape undoes the octal escapes of mountinfo, as in \040 for a space.
func unescape(field string) string {
	before, after, found := strings.Cut(field, `\`)
	if !found || len(after) < 3 {
		return field
	}
	char, _ := strconv.ParseUint(after[:3], 8, 8)
	return before + string([]byte{byte(char)}) + unescape(after[3:])
}
