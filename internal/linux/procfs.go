package linux

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

// WhyProcIsUnreadable returns why candor cannot see its descendants in /proc, worded as a clause, or "" if it can see them.
func WhyProcIsUnreadable() string {
	switch {
	case !procMatchesNamespace():
		return "/proc is not mounted for this container"
	case procHidesProcesses():
		return "/proc is mounted with hidepid, which hides other users' processes from a candor without CAP_SYS_PTRACE"
	}
	return ""
}

// procMatchesNamespace reports whether /proc is mounted, and for candor's own PID namespace.
func procMatchesNamespace() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// procShowsSignals reports whether /proc has real signal masks and exit statuses. The gVisor sandbox shows zeros in their place.
var procShowsSignals = sync.OnceValue(func() bool { return strings.Contains(ReadText("/proc/self/status"), "\nSigCgt:") })

// procHidesProcesses reports whether the mount option hidepid keeps other users' processes from candor.
var procHidesProcesses = sync.OnceValue(func() (hides bool) {
	for mount := range strings.Lines(ReadText("/proc/self/mounts")) {
		if fields := strings.Fields(mount); len(fields) > 3 && fields[1] == "/proc" {
			hides = strings.Contains(fields[3], "hidepid=") // Of several mounts at /proc, the last one is in effect.
		}
	}
	return hides && !hasCapability(unix.CAP_SYS_PTRACE)
})

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readProc(pid int, name string) string { return ReadText(procPath(pid, name)) }

// threadPaths returns the path /proc/PID/task/TID/name for each thread of a process.
func threadPaths(pid int, name string) (paths []string) {
	threads, _ := os.ReadDir(procPath(pid, "task"))
	for _, thread := range threads {
		paths = append(paths, procPath(pid, "task/"+thread.Name()+"/"+name))
	}
	return paths
}

// listDir returns up to limit names from a directory, unsorted. A limit of 0 returns them all.
func listDir(path string, limit int) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(limit)
	return names
}

func visiblePIDs() (pids []int) {
	for _, name := range listDir("/proc", 0) {
		if name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	return pids
}

// clockTick is the unit of the times in /proc (USER_HZ), whatever the kernel's own tick rate is.
const clockTick = 10 * time.Millisecond

// stat is the part of /proc/PID/stat that candor uses.
type stat struct {
	name          string
	state         byte
	parent, group int
	flags         uint64
	cpu           time.Duration // includes the CPU time of reaped children
	threads       uint64
	startTicks    uint64
	stackAddress  uint64 // changes with each exec; 0 if candor may not ptrace the process
	exitStatus    syscall.WaitStatus

	blocked, ignored, caught model.SignalSet
}

func readStat(pid int) (stat, bool) { return parseStat(readProc(pid, "stat")) }

func parseStat(line string) (stat, bool) {
	// A process chooses its own name, which may contain spaces and parentheses.
	open, end := strings.IndexByte(line, '('), strings.LastIndexByte(line, ')')
	if open < 0 || end < open {
		return stat{}, false
	}
	var fields [53]uint64 // numbered as in proc(5)
	s, n := stat{name: line[open+1 : end]}, 3
	for field := range strings.FieldsSeq(line[end+1:]) {
		if n == 3 {
			s.state = field[0]
		} else if n < len(fields) && field[0] != '-' {
			fields[n], _ = strconv.ParseUint(field, 10, 64)
		}
		n++
	}
	s.parent, s.group, s.flags = int(fields[4]), int(fields[5]), fields[9]
	s.cpu = time.Duration(fields[14]+fields[15]+fields[16]+fields[17]) * clockTick
	s.threads, s.startTicks, s.stackAddress = fields[20], fields[22], fields[28]
	s.blocked, s.ignored, s.caught = model.SignalSet(fields[32]), model.SignalSet(fields[33]), model.SignalSet(fields[34])
	s.exitStatus = syscall.WaitStatus(fields[52])
	return s, n > 33
}

// stopped reports whether a signal such as SIGSTOP has stopped the process.
func (s stat) stopped() bool { return s.state == 'T' }

// dead reports whether the whole process has exited. /proc also shows a zombie while the first thread has exited and others run.
func (s stat) dead() bool { return (s.state == 'Z' || s.state == 'X') && s.threads <= 1 }

// dying reports whether the process has begun to exit, but has not finished.
func (s stat) dying() bool {
	const exiting = 0x4 // PF_EXITING
	return s.flags&exiting != 0 && !s.dead()
}

// Ancestors returns a process's parent, its grandparent and so on, as far as /proc shows them.
func Ancestors(pid int) (list []int) {
	const maxDepth = 1000
	for s, ok := readStat(pid); ok && s.parent > 0 && len(list) < maxDepth; s, ok = readStat(s.parent) {
		list = append(list, s.parent)
	}
	return list
}

// Cmdline returns a process's current command line, or nil if it cannot be read.
func Cmdline(pid model.PID) []string {
	if !procMatchesNamespace() {
		return nil
	}
	return strings.FieldsFunc(readProc(int(pid), "cmdline"), func(r rune) bool { return r == 0 })
}

// ProcessFiles is what /proc shows of where a process keeps its files.
// It is empty for a process that has switched user without an exec, because the kernel then hides all of this.
type ProcessFiles struct {
	WorkingDir string
	Environ    []string
	// OpenFiles are the paths of the process's lowest file descriptors. A deleted file's path ends in [DeletedSuffix].
	OpenFiles []string
}

// DeletedSuffix is what the kernel appends to the path of an open file that has been deleted.
const DeletedSuffix = " (deleted)"

// ReadProcessFiles reads a process's working directory, its environment, and up to maxDescriptors of its file descriptors.
func ReadProcessFiles(pid model.PID, maxDescriptors int) (found ProcessFiles) {
	read := func() {
		var err error
		if found.WorkingDir, err = os.Readlink(procPath(int(pid), "cwd")); err != nil {
			return
		}
		found.Environ = strings.Split(readProc(int(pid), "environ"), "\x00")
		for _, fd := range listDir(procPath(int(pid), "fd"), maxDescriptors) {
			if path, _ := os.Readlink(procPath(int(pid), "fd/"+fd)); strings.HasPrefix(path, "/") {
				found.OpenFiles = append(found.OpenFiles, path)
			}
		}
	}
	if read(); found.WorkingDir == "" {
		asOwnerOf(int(pid), read)
	}
	return found
}
