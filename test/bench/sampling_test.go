//go:build bench

package bench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/kernfs"
	"github.com/candor-init/candor/internal/testkit/container"
)

const sampledLimit = 1 << 30

// BenchmarkSampling measures all the CPU time of an idle candor that samples flat
// memory. Its only setting is the termination log, which Kubernetes gives every container.
func BenchmarkSampling(b *testing.B) {
	at := func(g container.Cgroup, percent uint64) container.Cgroup {
		g.Use(sampledLimit / 100 * percent)
		return g
	}
	cgroups := map[string]container.Cgroup{
		"v1 at 93%":                at(container.CgroupV1(b, sampledLimit), 93),
		"v2 at 20%":                at(container.CgroupV2(b, sampledLimit), 20),
		"v2 at 93%":                at(container.CgroupV2(b, sampledLimit), 93),
		"the kernel's memory.stat": withOwnStat(b),
	}
	l, running, before := newLab(b), map[string]*instance{}, map[string]time.Duration{}
	for name, g := range cgroups {
		line := l.commandLine(candor, []string{"--termination-log", g.Path("note")}, l.subject, "orders")
		running[name] = l.start(append([]string{"/bin/sh", "-ec", g.Setup() + `exec "$@"`, "sh"}, line...))
		running[name].stamp()
		time.Sleep(150 * time.Millisecond) // Samples that fell together would warm each other's caches.
	}
	time.Sleep(40 * time.Second) // The sampler backs off meanwhile.
	require.Contains(b, kernfs.Read(cgroups["v2 at 93%"].Path("note")), "(93%)", "candor is not sampling")
	for name, in := range running {
		before[name], _ = in.usage()
	}
	time.Sleep(time.Minute)
	fmt.Println("idle with flat memory, % of a core")
	for _, name := range slices.Sorted(maps.Keys(running)) {
		after, _ := running[name].usage()
		atMost(b, name, 100*(after-before[name]).Minutes(), 0.05)
	}
}

// withOwnStat has the real memory.stat of this benchmark's cgroup, which costs more to read than a plain file.
func withOwnStat(b *testing.B) container.Cgroup {
	membership := kernfs.Read("/proc/self/cgroup")
	g, root, own := container.CgroupV1(b, sampledLimit), "/sys/fs/cgroup/memory", regexp.MustCompile(`:memory:(.*)`).FindStringSubmatch(membership)
	if own == nil {
		g, root, own = container.CgroupV2(b, sampledLimit), "/sys/fs/cgroup", regexp.MustCompile(`0::(.*)`).FindStringSubmatch(membership)
	}
	require.NotNil(b, own, "this machine has no memory cgroup")
	stat := filepath.Join(root, own[1], "memory.stat")
	require.FileExists(b, stat)
	require.NoError(b, os.Remove(g.Path("memory.stat")))
	require.NoError(b, os.Symlink(stat, g.Path("memory.stat")))
	return g
}
