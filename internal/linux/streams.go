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

// inspectStreams sets OutputFile and ReadsPipe for each process in list, which holds candor's descendants, its ownChildren direct
// children first. When candor stops `server | tee log`, ReadsPipe tells it to spare tee until tee has copied the server's last lines.
func inspectStreams(list []model.Process, ownChildren int) {
	if len(list) < 2 {
		return
	}
	stdins, writers := make([]string, len(list)), map[string]model.PID{}
	for i, p := range list {
		if len(p.Args) == 0 {
			continue
		}
		streams := stdioTargets(int(p.PID))
		stdins[i] = streams[0]
		for _, target := range streams[1:] {
			writers[target] = p.PID
			if strings.HasPrefix(target, "/") && !strings.HasPrefix(target, "/dev/") {
				list[i].OutputFile = target
			}
		}
	}
	// A shell whose descendants are all log filters (cat, tee, sed and the like), as in `while :; do cat fifo; done`, gets ReadsPipe
	// too.
	runsOnlyFilters := map[model.PID]bool{}
	for _, p := range list[ownChildren:] {
		only, seen := runsOnlyFilters[p.Root]
		runsOnlyFilters[p.Root] = (only || !seen) && model.IsLogFilter(p.Name)
	}
	for i, p := range list {
		writer, hasWriter := writers[stdins[i]]
		switch {
		case hasWriter && writer != p.PID && strings.HasPrefix(stdins[i], "pipe:"):
			list[i].ReadsPipe = true
		case model.IsLogFilter(p.Name): // Go by the name, since a process that has switched user hides its descriptors.
			list[i].ReadsPipe = true
		case i < ownChildren && ownChildren > 1:
			list[i].ReadsPipe = p.ShellOrExecTool && runsOnlyFilters[p.PID] || readsFIFO(int(p.PID))
		}
	}
}

// stdioTargets returns what a process's stdin, stdout and stderr are open on, such as "/dev/null" or "pipe:[123]".
func stdioTargets(pid int) (targets [3]string) {
	var err error
	read := func() {
		for fd := range targets {
			targets[fd], err = os.Readlink(procPath(pid, "fd/"+strconv.Itoa(fd)))
		}
	}
	if read(); errors.Is(err, fs.ErrPermission) {
		asOwnerOf(pid, read)
	}
	return targets
}

// readsFIFO reports whether a process reads a named pipe on one of the ten descriptors that any shell can redirect,
// as in `while read -r -u 3 line; do echo "$line"; done 3<fifo`.
func readsFIFO(pid int) bool {
	for fd := range 10 {
		path := procPath(pid, "fd/"+strconv.Itoa(fd))
		var link, target unix.Stat_t
		if fd == 1 || fd == 2 || unix.Lstat(path, &link) != nil {
			continue
		}
		// The mode of the link /proc/PID/fd/N shows whether the file is open for reading or writing. Except on stdin, a file open for
		// writing is skipped, because it may be a database's data file, and stat on that can block on a hung volume.
		name, _ := os.Readlink(path)
		isInput := link.Mode&unix.S_IRUSR != 0 && (fd == 0 || link.Mode&unix.S_IWUSR == 0)
		if isInput && strings.HasPrefix(name, "/") && unix.Stat(path, &target) == nil && target.Mode&unix.S_IFMT == unix.S_IFIFO {
			return true
		}
	}
	return false
}
