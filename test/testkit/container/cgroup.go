package container

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// Cgroup is a directory of plain files that a container takes for its memory cgroup, so
// that a test can choose the figures and leave the machine's own cgroups alone.
type Cgroup struct {
	t   testing.TB
	dir string
	v1  bool
}

// CgroupV2 is a cgroup as Kubernetes makes it by default. A limit of 0 is none.
func CgroupV2(t testing.TB, limit uint64) Cgroup {
	g := Cgroup{t: t, dir: Dir(t)}
	g.Write("cgroup", "0::/\n")
	g.Write("mountinfo", "1 0 0:1 / "+g.dir+" rw - cgroup2 none rw\n")
	g.Write("memory.oom.group", "1\n")
	g.Write("memory.max", "max\n")
	if limit > 0 {
		g.Write("memory.max", fmt.Sprintln(limit))
	}
	g.CountOOMKills(0)
	g.Use(0)
	return g
}

// CgroupV1 is a cgroup of the older kind, with a limit.
func CgroupV1(t testing.TB, limit uint64) Cgroup {
	g := Cgroup{t: t, dir: Dir(t), v1: true}
	g.Write("cgroup", "4:memory:/\n")
	g.Write("mountinfo", "1 0 0:1 / "+g.dir+" rw - cgroup none rw,memory\n")
	g.Write("memory.limit_in_bytes", fmt.Sprintln(limit))
	g.CountOOMKills(0)
	g.Use(0)
	return g
}

// Setup returns the commands for Spec.Setup that put PID 1 into the cgroup.
func (g Cgroup) Setup() string {
	return g.Join() + "mount -n --bind " + g.Path("mountinfo") + " /proc/1/mountinfo\n"
}

// Join returns the command with which a shell in the container becomes a member too.
func (g Cgroup) Join() string { return "mount -n --bind " + g.Path("cgroup") + " /proc/$$/cgroup\n" }

// Path returns the path of one of the cgroup's files.
func (g Cgroup) Path(file string) string { return filepath.Join(g.dir, file) }

// Use sets the unreclaimable memory.
func (g Cgroup) Use(size uint64) {
	key := "anon"
	if g.v1 {
		key = "total_rss"
	}
	g.Write("memory.stat", fmt.Sprintf("%s %020d\n", key, size))
}

// CountOOMKills sets the count of the cgroup's OOM kills. candor notices at the latest when its program ends.
func (g Cgroup) CountOOMKills(kills int) {
	file := "memory.events"
	if g.v1 {
		file = "memory.oom_control"
	}
	g.Write(file, fmt.Sprintln("oom_kill", kills))
}

// Write writes over a file without emptying or replacing it, since candor keeps it open and may read at any moment.
func (g Cgroup) Write(file, content string) {
	g.t.Helper()
	open, err := os.OpenFile(g.Path(file), os.O_WRONLY|os.O_CREATE, 0o644)
	require.NoError(g.t, err)
	defer open.Close()
	_, err = open.WriteString(content)
	require.NoError(g.t, err)
}
