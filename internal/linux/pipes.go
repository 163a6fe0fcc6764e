package linux

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

// followStreams finds where the output of each identified process goes, and who carries another's. candor's own children come first in the list.
// Names have to do where pipes cannot be seen: those of a process that has changed its user by itself.
func followStreams(list []model.Process, children int) {
	if len(list) < 2 {
		return
	}
	inputs, writers := make([]string, len(list)), map[string]model.PID{}
	for i, p := range list {
		if len(p.Args) > 0 {
			streams := streamsOf(int(p.PID))
			inputs[i], writers[streams[1]], writers[streams[2]] = streams[0], p.PID, p.PID
			for _, target := range streams[1:] {
				if strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "/dev/") {
					list[i].OutputFile = target
				}
			}
		}
	}
	// This is for a loop like `while :; do cat fifo; done`.
	runsOnlyFilters := map[model.PID]bool{}
	for _, p := range list[children:] {
		only, seen := runsOnlyFilters[p.Root]
		runsOnlyFilters[p.Root] = (only || !seen) && model.IsLogFilter(p.Name)
	}
	for i, p := range list {
		writer, piped := writers[inputs[i]]
		list[i].ReadsPipe = piped && strings.HasPrefix(inputs[i], "pipe:") && writer != p.PID || model.IsLogFilter(p.Name) ||
			i < children && children > 1 && (p.Launcher && runsOnlyFilters[p.PID] || readsFIFO(int(p.PID)))
	}
}

// streamsOf returns where a process's standard streams lead.
func streamsOf(pid int) (streams [3]string) {
	var err error
	read := func() {
		for fd := range streams {
			streams[fd], err = os.Readlink(file(pid, "fd/"+strconv.Itoa(fd)))
		}
	}
	if read(); errors.Is(err, fs.ErrPermission) {
		asOwner(pid, read)
	}
	return streams
}

// readsFIFO looks for a named pipe among the descriptors that a shell can redirect.
func readsFIFO(pid int) bool {
	for fd := range 10 {
		path := file(pid, "fd/"+strconv.Itoa(fd))
		var link, target unix.Stat_t
		if fd == 1 || fd == 2 || unix.Lstat(path, &link) != nil {
			continue
		}
		// The link's mode says how it was opened. Only what is read is looked at, as a data file's volume may hang.
		name, _ := os.Readlink(path)
		reads := link.Mode&unix.S_IRUSR != 0 && (fd == 0 || link.Mode&unix.S_IWUSR == 0)
		if reads && strings.HasPrefix(name, "/") && unix.Stat(path, &target) == nil && target.Mode&unix.S_IFMT == unix.S_IFIFO {
			return true
		}
	}
	return false
}
