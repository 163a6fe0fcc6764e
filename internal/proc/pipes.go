package proc

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/process"
)

// markPipeReaders finds those of candor's children that carry another's output. They come first in the list.
// Names have to do where pipes cannot be seen: those of another user, without CAP_SYS_PTRACE.
func markPipeReaders(list []process.Info, children int) {
	if children < 2 {
		return
	}
	writers := map[string]process.PID{}
	for _, p := range list[:children] {
		for _, fd := range []string{"fd/1", "fd/2"} {
			if target, _ := os.Readlink(file(int(p.PID), fd)); strings.HasPrefix(target, "pipe:") {
				writers[target] = p.PID
			}
		}
	}
	// This is for a loop like `while :; do cat fifo; done`.
	runsOnlyFilters := map[process.PID]bool{}
	for _, p := range list[children:] {
		only, seen := runsOnlyFilters[p.Root]
		runsOnlyFilters[p.Root] = (only || !seen) && process.IsFilter(p.Name)
	}
	for i, p := range list[:children] {
		source, _ := os.Readlink(file(int(p.PID), "fd/0"))
		writer, piped := writers[source]
		list[i].ReadsPipe = piped && writer != p.PID || process.IsFilter(p.Name) || p.Launcher && runsOnlyFilters[p.PID] || readsFIFO(int(p.PID))
	}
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
