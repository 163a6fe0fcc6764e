package proc

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/kernfs"
	"github.com/candor-init/candor/internal/process"
)

// launchers are the programs that exec another in their place, and so may take a stop signal with them.
var launchers = []string{
	"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "busybox",
	"gosu", "su-exec", "setpriv", "chpst", "s6-setuidgid", "chroot", "env", "nohup", "setsid", "stdbuf",
	"nice", "ionice", "chrt", "taskset", "numactl", "prlimit",
}

// filters are the programs that usually carry a log. Their names have to do where
// their pipes cannot be seen: those of another user, without CAP_SYS_PTRACE.
var filters = []string{"tee", "cat", "sed", "grep", "awk", "gawk", "mawk", "ts", "logger", "rotatelogs", "cronolog", "multilog", "svlogd", "s6-log"}

// Survey lists candor's descendants, parents first. It may hang with a volume.
func Survey(request process.Query) process.Survey {
	self := os.Getpid()
	pids := visibleProcesses()
	if pids == nil {
		return process.Survey{Blind: true, Processes: probeChildren()}
	}
	stats, children := map[int]stat{}, map[int][]int{}
	for _, pid := range pids {
		if pid == self || slices.Contains(request.Skip, process.PID(pid)) {
			continue
		}
		if s, ok := readStat(pid); ok {
			stats[pid], children[s.parent] = s, append(children[s.parent], pid)
		}
	}
	var list []process.Info
	add := func(pid int, root process.PID) {
		s := stats[pid]
		p := process.Info{
			PID: process.PID(pid), Group: process.PID(s.group), Root: root, Name: human.Line(s.name, 32), Ignored: process.SignalSet(s.ignored),
			Stopped: s.state == 'T', Dying: s.dying(), Zombie: s.dead(), CPU: s.cpu,
		}
		if request.Usage && !p.Zombie {
			p.IO, p.Opaque = ioOf(pid)
		}
		list = append(list, p)
	}
	for _, pid := range children[self] {
		add(pid, process.PID(pid))
	}
	roots := len(list)
	for i := 0; i < len(list); i++ {
		for _, pid := range children[int(list[i].PID)] {
			add(pid, list[i].Root)
		}
	}
	markFed(list[:roots])
	for i := range roots { // last, so that it is fresh when a signal is sent
		list[i].Image, list[i].Launcher = identify(int(list[i].PID), stats[int(list[i].PID)])
	}
	return process.Survey{Processes: list}
}

// visibleProcesses returns nil if /proc is missing, or is that of another PID namespace.
func visibleProcesses() (pids []int) {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return nil
	}
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
	// With no second descriptor to be had, every process would seem to be gone.
	if _, ok := readStat(os.Getpid()); !ok {
		return nil
	}
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	return pids
}

// probeChildren finds candor's own children with neither /proc nor a descriptor, by asking the kernel about
// one number after another. It gives up well past the last find; the rest show once those have ended.
func probeChildren() (list []process.Info) {
	const mostPIDs, reach = 1 << 22, 1 << 15
	exists := func(kind, pid int) bool {
		return unix.Waitid(kind, pid, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
	}
	for pid, last := 2, mostPIDs; pid <= last && (pid%reach != 0 || exists(unix.P_ALL, 0)); pid++ {
		if exists(unix.P_PID, pid) {
			group, _ := unix.Getpgid(pid)
			list = append(list, process.Info{PID: process.PID(pid), Root: process.PID(pid), Group: process.PID(group), Name: "a process"})
			last = pid + reach
		}
	}
	return list
}

// identify uses the command line, which unlike exe is readable across users,
// and unlike comm names the shell and not its script.
func identify(pid int, s stat) (image uint64, launcher bool) {
	cmdline := kernfs.Read(file(pid, "cmdline"))
	if cmdline == "" {
		return 0, false // in the middle of an exec, or gone
	}
	name, _, _ := strings.Cut(cmdline, "\x00")
	user := kernfs.Value(kernfs.Read(file(pid, "status")), "Uid:")
	hash := fnv.New64a()
	hash.Write([]byte(cmdline + strconv.FormatUint(s.stack, 16) + " " + strconv.FormatUint(user, 10)))
	return hash.Sum64(), slices.Contains(launchers, strings.TrimPrefix(filepath.Base(name), "-"))
}

func markFed(processes []process.Info) {
	if len(processes) < 2 {
		return
	}
	writers := map[string]process.PID{}
	for _, p := range processes {
		for _, fd := range []string{"fd/1", "fd/2"} {
			if target, _ := os.Readlink(file(int(p.PID), fd)); strings.HasPrefix(target, "pipe:") {
				writers[target] = p.PID
			}
		}
	}
	for i, p := range processes {
		source, _ := os.Readlink(file(int(p.PID), "fd/0"))
		writer, piped := writers[source]
		processes[i].ReadsPipe = piped && writer != p.PID || slices.Contains(filters, p.Name)
	}
}

// ioOf counts writes of any kind, but reads only from storage: starting `sleep` in a loop reads a lot.
func ioOf(pid int) (bytes uint64, opaque bool) {
	table := kernfs.Read(file(pid, "io"))
	if table == "" {
		s, alive := readStat(pid)
		return 0, alive && !s.dead() && !s.dying()
	}
	return kernfs.Value(table, "read_bytes:") + max(kernfs.Value(table, "write_bytes:"), kernfs.Value(table, "wchar:")), false
}
