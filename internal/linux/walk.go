package linux

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// crowd is more children or threads than a script has, and fewer than a busy server.
const crowd = 64

// readAll reads every process that /proc lists, which takes longer with each connection of a Postgres.
func readAll(query model.SnapshotQuery) map[int]stat {
	stats := map[int]stat{}
	for _, pid := range visibleProcesses() {
		if s, ok := readStat(pid); ok && !slices.Contains(query.Skip, model.PID(pid)) {
			stats[pid] = s
		}
	}
	return stats
}

// readBrief reads the servers' ancestors first, and then walks down from candor, but not into a crowd.
func readBrief(query model.SnapshotQuery) map[int]stat {
	self, stats := os.Getpid(), map[int]stat{}
	if _, err := os.Stat(file(self, "task/"+strconv.Itoa(self)+"/children")); err != nil {
		return readAll(query) // A kernel may be built without those lists.
	}
	above, next := map[int]bool{self: true}, []int{self}
	for _, server := range query.Servers {
		next = append(next, int(server))
		for _, pid := range Ancestors(int(server)) {
			if above[pid] {
				break
			}
			above[pid], next = true, append(next, pid)
		}
	}
	for ; len(next) > 0; next = next[1:] {
		pid := next[0]
		if _, known := stats[pid]; known || slices.Contains(query.Skip, model.PID(pid)) {
			continue
		}
		if s, ok := readStat(pid); ok {
			stats[pid] = s
			if above[pid] {
				next = append(next, childrenOf(pid, ReadText)...)
			} else if s.threads <= crowd {
				if children := childrenOf(pid, readStart); len(children) <= crowd {
					next = append(next, children...)
				}
			}
		}
	}
	return stats
}

// childrenOf asks each thread, as a child is listed only under the one that forked it.
func childrenOf(pid int, read func(path string) string) (children []int) {
	threads, _ := os.ReadDir(file(pid, "task"))
	for _, thread := range threads {
		for word := range strings.FieldsSeq(read(file(pid, "task/"+thread.Name()+"/children"))) {
			child, _ := strconv.Atoi(word)
			children = append(children, child)
		}
	}
	return children
}

// readStart reads enough of a list of children to tell a crowd.
func readStart(path string) string {
	const longestPID = len("4194304 ")
	list, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer list.Close()
	start := make([]byte, (crowd+1)*longestPID)
	n, _ := list.Read(start)
	return string(start[:n])
}
