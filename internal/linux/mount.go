package linux

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// InImage reports whether a path lies in the container's own layer, and not on a volume.
func InImage(path string) bool { return MountOf(path) == MountOf("/") }

// MountOf identifies the mount that path lies on. The device alone would miss a bind mount.
func MountOf(path string) (id [2]uint64) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return id
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	id[0] = ParseValue(ReadText("/proc/self/fdinfo/"+strconv.Itoa(fd)), "mnt_id:")
	if id[0] == 0 && unix.Fstat(fd, &info) == nil {
		id[1] = info.Dev
	}
	return id
}
