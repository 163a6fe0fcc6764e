package linux

import (
	"errors"
	"hash/fnv"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// launchers are the programs that exec another in their place, and so may take a stop signal with them.
var launchers = []string{
	"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "busybox",
	"gosu", "su-exec", "setpriv", "chpst", "s6-setuidgid", "chroot", "env", "nohup", "setsid", "stdbuf",
	"nice", "ionice", "chrt", "taskset", "numactl", "prlimit",
}

// Snapshot lists candor's descendants, parents first. It may hang with a volume.
func Snapshot(request model.SnapshotQuery) model.Snapshot {
	self, read := os.Getpid(), readAll
	if request.SkipWorkers {
		read = readBrief
	}
	stats, children := map[int]stat{}, map[int][]int{}
	if procIsOwn() {
		stats = read(request)
	}
	// /proc may be missing or another namespace's. With no descriptor to be had, every process would seem to be gone.
	if _, sighted := stats[self]; !sighted {
		return model.Snapshot{NoProc: true, Processes: probeChildren()}
	}
	for _, pid := range slices.Sorted(maps.Keys(stats)) {
		children[stats[pid].parent] = append(children[stats[pid].parent], pid)
	}
	var list []model.Process
	add := func(pid int, root model.PID, forbidden bool) {
		s := stats[pid]
		p := model.Process{
			PID: model.PID(pid), Group: model.PID(s.group), Root: root, Name: text.Line(s.name, 32),
			Parent: model.PID(s.parent), StartTicks: s.started,
			Blocked: model.SignalSet(s.blocked), Ignored: model.SignalSet(s.ignored), Caught: model.SignalSet(s.caught),
			SignalsHidden: !showsSignals(),
			Stopped:       s.state == 'T', Dying: s.dying(), Zombie: s.dead(), CPU: s.cpu, Unsignalable: forbidden,
		}
		if p.PID == root {
			p.Mark = markOf(pid)
		}
		if request.Usage && !p.Zombie {
			p.IO, p.Uninspectable = ioOf(pid)
		}
		list = append(list, p)
	}
	for _, pid := range children[self] {
		add(pid, model.PID(pid), errors.Is(Kill(pid, 0), unix.EPERM))
	}
	roots := len(list)
	for i := 0; i < len(list); i++ {
		for _, pid := range children[int(list[i].PID)] {
			add(pid, list[i].Root, list[i].Unsignalable)
		}
	}
	if roots == 0 && len(request.Skip) == 0 && hidesProcesses() {
		return model.Snapshot{NoProc: true, Processes: probeChildren()}
	}
	// Candor's own children come last, so that what is known of them is fresh when a signal is sent.
	for i, p := range slices.Backward(list) {
		if i < roots || request.Identify && !slices.Contains(request.Servers, p.Parent) {
			identify(&list[i], stats[int(p.PID)])
		}
	}
	followStreams(list, roots)
	return model.Snapshot{Processes: list}
}

// SetAges works out how old the processes of a survey are now. It does not block.
func SetAges(list []model.Process) {
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot)
	for i, p := range list {
		if p.StartTicks != 0 {
			list[i].Age = max(1, time.Duration(sinceBoot.Nano())-time.Duration(p.StartTicks+1)*tick)
		}
	}
}

func visibleProcesses() (pids []int) {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer dir.Close()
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
func probeChildren() (list []model.Process) {
	const mostPIDs, reach = 1 << 22, 1 << 15
	exists := func(kind, pid int) bool {
		return unix.Waitid(kind, pid, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
	}
	for pid, last := 2, mostPIDs; pid <= last && (pid%reach != 0 || exists(unix.P_ALL, 0)); pid++ {
		if exists(unix.P_PID, pid) {
			group, _ := unix.Getpgid(pid)
			list = append(list, model.Process{PID: model.PID(pid), Root: model.PID(pid), Group: model.PID(group), Name: "a process", Mark: markOf(pid)})
			last = pid + reach
		}
	}
	return list
}

// identify uses the command line, which unlike exe is readable across users,
// and unlike comm names the shell and not its script.
func identify(p *model.Process, s stat) {
	cmdline := ReadText(file(int(p.PID), "cmdline"))
	if cmdline == "" {
		return // It is in the middle of an exec, or gone.
	}
	status := ReadText(file(int(p.PID), "status"))
	user := ParseValue(status, "Uid:")
	_, rest, _ := strings.Cut(status, "\nShdPnd:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	pending, _ := strconv.ParseUint(mask, 16, 64)
	p.Pending = model.SignalSet(pending)
	hash := fnv.New64a()
	hash.Write([]byte(cmdline + strconv.FormatUint(s.stack, 16) + " " + strconv.FormatUint(user, 10)))
	p.ExecID, p.Args = hash.Sum64(), strings.Split(strings.TrimRight(cmdline, "\x00"), "\x00")
	p.Launcher = slices.Contains(launchers, strings.TrimPrefix(filepath.Base(p.Args[0]), "-"))
}
