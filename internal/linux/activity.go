package linux

import (
	"os"
	"strconv"
	"time"

	"github.com/candor-init/candor/internal/model"
)

// Activity watches a tree of processes for a moment, and says in a few words what it was doing, or nothing if
// it cannot be seen. A root of 0 stands for all of candor's descendants. throttled reads how often the CPU limit has acted.
func Activity(root model.PID, throttled func() uint64) model.Activity {
	// This spans two of the periods in which the kernel hands out a CPU quota.
	const moment = 200 * time.Millisecond
	throttledBefore, before := throttled(), lookAt(root)
	time.Sleep(moment)
	after := lookAt(root)
	lasting := func(state byte) bool { return before.states[state] && after.states[state] }
	switch {
	case len(after.states) == 0:
		return ""
	case lasting('T') || lasting('t'):
		return model.ActivityStopped
	case throttled() > throttledBefore:
		return model.ActivityThrottled
	case after.cpu-before.cpu >= moment/2:
		return model.ActivityBusy
	case lasting('D'):
		return model.ActivityDiskWait
	case lasting('R'):
		return model.ActivityRunnable
	}
	return model.ActivityAsleep
}

// glimpse is a tree's CPU time, and the states that its threads are in.
type glimpse struct {
	cpu    time.Duration
	states map[byte]bool
}

func lookAt(root model.PID) glimpse {
	const mostThreads = 2000
	g, threads := glimpse{states: map[byte]bool{}}, 0
	for _, p := range Snapshot(model.SnapshotQuery{}).Processes {
		if p.Zombie || root != 0 && p.Root != root {
			continue
		}
		g.cpu += p.CPU
		tasks, _ := os.ReadDir("/proc/" + strconv.Itoa(int(p.PID)) + "/task")
		for _, task := range tasks[:min(len(tasks), mostThreads-threads)] {
			threads++
			if s, ok := parseStat(ReadText(file(int(p.PID), "task/"+task.Name()+"/stat"))); ok {
				g.states[s.state] = true
			}
		}
	}
	return g
}
