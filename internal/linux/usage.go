package linux

import (
	"strings"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// SampleActivity samples root, a child of candor's, and its descendants twice, and returns what they did in between, such as waiting for
// the disk. It returns "" if /proc does not show them. A root of 0 samples all of candor's descendants. throttleCount returns how often
// the cgroup's CPU limit has throttled the container.
func SampleActivity(root model.PID, throttleCount func() uint64) model.Activity {
	const interval = 200 * time.Millisecond // two periods of the kernel's CPU quota
	throttledBefore, before := throttleCount(), sampleTree(root)
	time.Sleep(interval)
	after := sampleTree(root)
	inBoth := func(state byte) bool { return before.threadStates[state] && after.threadStates[state] }
	switch {
	case len(after.threadStates) == 0:
		return ""
	case inBoth('T') || inBoth('t'):
		return model.ActivityStopped
	case throttleCount() > throttledBefore:
		return model.ActivityThrottled
	case after.cpu-before.cpu >= interval/2:
		return model.ActivityBusy
	case inBoth('D'):
		return model.ActivityDiskWait
	case inBoth('R'):
		return model.ActivityRunnable
	}
	return model.ActivityAsleep
}

// treeSample is the total CPU time of a process tree, and the set of state letters that /proc shows for its threads.
type treeSample struct {
	cpu          time.Duration
	threadStates map[byte]bool
}

func sampleTree(root model.PID) treeSample {
	const maxThreads = 2000
	sample, threads := treeSample{threadStates: map[byte]bool{}}, 0
	for _, p := range TakeSnapshot(model.SnapshotQuery{}).Processes {
		if p.Zombie || root != 0 && p.Root != root {
			continue
		}
		sample.cpu += p.CPU
		paths := threadPaths(int(p.PID), "stat")
		for _, path := range paths[:min(len(paths), maxThreads-threads)] {
			threads++
			if s, ok := parseStat(ReadText(path)); ok {
				sample.threadStates[s.state] = true
			}
		}
	}
	return sample
}

// countIO returns the bytes that a process has written anywhere or read from storage, as a sign that it is making progress.
// Other reads, such as from the page cache, do not count: a script that only runs `sleep` in a loop makes many, to load sleep each time.
// incomplete means that the count may miss some I/O.
func countIO(pid int) (bytes uint64, incomplete bool) {
	table := readProc(pid, "io")
	if table == "" { // Without CAP_SYS_PTRACE, only the process's own user may read /proc/PID/io.
		asOwnerOf(pid, func() { table = readProc(pid, "io") })
	}
	if table != "" {
		return NumberAfter(table, "read_bytes:") + max(NumberAfter(table, "write_bytes:"), NumberAfter(table, "wchar:")), false
	}
	if s, ok := readStat(pid); !ok || s.dead() || s.dying() {
		return 0, false
	}
	return estimateIO(pid)
}

// estimateIO overestimates the I/O of a process that hides /proc/PID/io even from its own user, as one does after switching user without
// an exec (mariadbd --user). candor's --stall-timeout ends a starting server that uses no CPU and does no I/O, and must not end one that
// works. Any thread that woke up may have done I/O, so each context switch counts as a large amount.
func estimateIO(pid int) (bytes uint64, incomplete bool) {
	const bytesPerSwitch = 1 << 30
	for _, path := range threadPaths(pid, "status") {
		status := ReadText(path)
		if strings.Contains(status, "\nState:\tD") { // It waits for the disk, and one fsync can take minutes with no context switch.
			return 0, true
		}
		bytes += bytesPerSwitch * (NumberAfter(status, "voluntary_ctxt_switches:") + NumberAfter(status, "nonvoluntary_ctxt_switches:"))
	}
	return bytes, bytes == 0 // gVisor does not count context switches.
}
