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

// shellsAndExecTools are the shells and tools that exec another program. A stop signal such as SIGTERM that reaches one of them just
// before its exec may be lost, so candor may have to send the signal again after the exec.
var shellsAndExecTools = []string{
	"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh", "busybox",
	"gosu", "su-exec", "setpriv", "chpst", "s6-setuidgid", "chroot", "env", "nohup", "setsid", "stdbuf",
	"nice", "ionice", "chrt", "taskset", "numactl", "prlimit",
}

// TakeSnapshot lists candor's descendants, parents before their children. It can block on a hung volume.
func TakeSnapshot(query model.SnapshotQuery) model.Snapshot {
	self, stats := os.Getpid(), readStats(query)
	// candor itself is missing if /proc is unusable or file descriptors have run out. All processes would then seem to have exited.
	if _, ok := stats[self]; !ok {
		return snapshotWithoutProc()
	}
	children := map[int][]int{}
	for _, pid := range slices.Sorted(maps.Keys(stats)) {
		children[stats[pid].parent] = append(children[stats[pid].parent], pid)
	}
	ownChildren := len(children[self])
	if ownChildren == 0 && len(query.Skip) == 0 && procHidesProcesses() {
		return snapshotWithoutProc()
	}

	var list []model.Process
	for _, pid := range children[self] {
		p := newProcess(pid, stats[pid], query)
		p.Root, p.OwnerTag = p.PID, ownerTagOf(pid)
		p.Unsignalable = errors.Is(Kill(pid, 0), unix.EPERM)
		list = append(list, p)
	}
	for i := 0; i < len(list); i++ {
		for _, pid := range children[int(list[i].PID)] {
			p := newProcess(pid, stats[pid], query)
			p.Root, p.Unsignalable = list[i].Root, list[i].Unsignalable
			list = append(list, p)
		}
	}
	// The list starts with candor's own children, which the caller may signal next. Going backward reads their command lines and pending
	// signals last, so that those are as fresh as possible when the caller decides on a signal.
	for i, p := range slices.Backward(list) {
		if i < ownChildren || query.Identify && !slices.Contains(query.Servers, p.Parent) {
			identify(&list[i], stats[int(p.PID)])
		}
	}
	inspectStreams(list, ownChildren)
	return model.Snapshot{Processes: list}
}

func newProcess(pid int, s stat, query model.SnapshotQuery) model.Process {
	p := model.Process{
		PID: model.PID(pid), Parent: model.PID(s.parent), Group: model.PID(s.group),
		Name: text.SafeLine(s.name, 32), StartTicks: s.startTicks, CPU: s.cpu,
		Blocked: s.blocked, Ignored: s.ignored, Caught: s.caught, SignalsHidden: !procShowsSignals(),
		Stopped: s.stopped(), Dying: s.dying(), Zombie: s.dead(),
	}
	if query.Usage && !p.Zombie {
		p.IO, p.IOUnreadable = countIO(pid)
	}
	return p
}

// identify fills in what program a process runs, and its pending signals. It reads /proc/PID/cmdline, because
// /proc/PID/exe is not readable across users, and for a shell script /proc/PID/comm names the script and not the shell.
func identify(p *model.Process, s stat) {
	cmdline := readProc(int(p.PID), "cmdline")
	if cmdline == "" {
		return // The process is in the middle of an exec, or has exited.
	}
	p.Args = strings.Split(strings.TrimRight(cmdline, "\x00"), "\x00")
	p.ShellOrExecTool = slices.Contains(shellsAndExecTools, strings.TrimPrefix(filepath.Base(p.Args[0]), "-"))

	status := readProc(int(p.PID), "status")
	_, rest, _ := strings.Cut(status, "\nShdPnd:\t")
	mask, _, _ := strings.Cut(rest, "\n")
	pending, _ := strconv.ParseUint(mask, 16, 64)
	p.Pending = model.SignalSet(pending)

	hash := fnv.New64a()
	hash.Write([]byte(cmdline + strconv.FormatUint(s.stackAddress, 16) + " " + strconv.FormatUint(NumberAfter(status, "Uid:"), 10)))
	p.ExecID = hash.Sum64()
}

// snapshotWithoutProc lists only candor's own children, by trying waitid on one pid after another, which needs no file descriptor. It
// gives up maxGap pids after the last child found, so a child with a far higher pid is listed only once the lower ones are gone.
func snapshotWithoutProc() model.Snapshot {
	const maxPID, maxGap = 1 << 22, 1 << 15
	hasChild := func(idType, pid int) bool {
		return unix.Waitid(idType, pid, nil, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) == nil
	}
	var list []model.Process
	for pid, last := 2, maxPID; pid <= last; pid++ {
		if pid%maxGap == 0 && !hasChild(unix.P_ALL, 0) {
			break
		}
		if hasChild(unix.P_PID, pid) {
			group, _ := unix.Getpgid(pid)
			list = append(list, model.Process{
				PID: model.PID(pid), Root: model.PID(pid), Group: model.PID(group), Name: "a process", OwnerTag: ownerTagOf(pid),
			})
			last = pid + maxGap
		}
	}
	return model.Snapshot{NoProc: true, Processes: list}
}

// SetAges sets the Age of each process in a snapshot to its age at this moment. It does not block.
func SetAges(list []model.Process) {
	var sinceBoot unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &sinceBoot)
	for i, p := range list {
		if p.StartTicks != 0 {
			list[i].Age = max(1, time.Duration(sinceBoot.Nano())-time.Duration(p.StartTicks+1)*clockTick)
		}
	}
}

// workerThreshold is the number of children or threads above which a process is taken for a busy database server. Its children are then
// taken for workers, such as Postgres's one process per connection, which query.SkipWorkers leaves out of a snapshot.
const workerThreshold = 64

// readStats reads /proc/PID/stat, by pid, for at least the processes that a snapshot has to list.
func readStats(query model.SnapshotQuery) map[int]stat {
	if !procMatchesNamespace() {
		return nil
	}
	if query.SkipWorkers && procListsChildren() {
		return readStatsWithoutWorkers(query)
	}
	stats := map[int]stat{}
	for _, pid := range visiblePIDs() {
		if s, ok := readStat(pid); ok && !slices.Contains(query.Skip, model.PID(pid)) {
			stats[pid] = s
		}
	}
	return stats
}

// procListsChildren is false on a kernel that was built without /proc/PID/task/TID/children.
func procListsChildren() bool {
	self := os.Getpid()
	_, err := os.Stat(procPath(self, "task/"+strconv.Itoa(self)+"/children"))
	return err == nil
}

// readStatsWithoutWorkers walks down the process tree from candor, from query.Servers (the known database processes) and from their
// ancestors. Except for candor and those ancestors, it skips the children of a process that is over workerThreshold, so that its cost
// does not grow with each connection to a Postgres.
func readStatsWithoutWorkers(query model.SnapshotQuery) map[int]stat {
	self, stats := os.Getpid(), map[int]stat{}
	isAncestor, queue := map[int]bool{self: true}, []int{self}
	for _, server := range query.Servers {
		queue = append(queue, int(server))
		for _, pid := range Ancestors(int(server)) {
			if isAncestor[pid] {
				break
			}
			isAncestor[pid], queue = true, append(queue, pid)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		pid := queue[0]
		if _, known := stats[pid]; known || slices.Contains(query.Skip, model.PID(pid)) {
			continue
		}
		s, ok := readStat(pid)
		if !ok {
			continue
		}
		stats[pid] = s
		if isAncestor[pid] {
			queue = append(queue, childrenOf(pid, ReadText)...)
		} else if s.threads <= workerThreshold {
			if children := childrenOf(pid, readChildListHead); len(children) <= workerThreshold {
				queue = append(queue, children...)
			}
		}
	}
	return stats
}

// childrenOf reads the list of children of each of a process's threads, as a child is listed only under the thread that forked it.
func childrenOf(pid int, read func(path string) string) (children []int) {
	for _, path := range threadPaths(pid, "children") {
		for word := range strings.FieldsSeq(read(path)) {
			child, _ := strconv.Atoi(word)
			children = append(children, child)
		}
	}
	return children
}

// readChildListHead reads just enough of a list of children to show whether it has more than workerThreshold entries.
func readChildListHead(path string) string {
	const longestPID = len("4194304 ")
	list, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer list.Close()
	start := make([]byte, (workerThreshold+1)*longestPID)
	n, _ := list.Read(start)
	return string(start[:n])
}
