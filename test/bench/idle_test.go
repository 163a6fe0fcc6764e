//go:build bench

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/test/testkit/container"
)

const memoryLimit = 1 << 30

// idler is a flagless candor under a memory limit, with the termination log that Kubernetes gives every container.
type idler struct {
	name   string
	cgroup container.Cgroup

	*instance
	before time.Duration
}

func BenchmarkIdle(b *testing.B) {
	at := func(g container.Cgroup, percent uint64) container.Cgroup {
		g.Use(memoryLimit / 100 * percent)
		return g
	}
	nearLimit := &idler{name: "v2 at 93%", cgroup: at(container.CgroupV2(b, memoryLimit), 93)}
	idlers := []*idler{
		{name: "v1 at 20%", cgroup: at(container.CgroupV1(b, memoryLimit), 20)},
		{name: "v1 at 93%", cgroup: at(container.CgroupV1(b, memoryLimit), 93)},
		{name: "v2 at 20%", cgroup: at(container.CgroupV2(b, memoryLimit), 20)},
		nearLimit,
		{name: "v1 with the kernel's memory.stat", cgroup: withOwnStat(b, container.CgroupV1(b, memoryLimit))},
		{name: "v2 with the kernel's memory.stat", cgroup: withOwnStat(b, container.CgroupV2(b, memoryLimit))},
	}
	l, plain := newLab(b), map[initName]*instance{}
	for _, in := range idlers {
		in.cgroup.Write("note", "")
		setup := in.cgroup.Setup() + "mount -n -t tmpfs dev /dev; ln -s " + in.cgroup.Path("note") + " /dev/termination-log\n"
		in.instance = l.start(append([]string{"/bin/sh", "-ec", setup + `exec "$@"`, "sh"}, l.commandLine(candor, nil, l.subject, "orders")...))
		in.stamp()
		time.Sleep(110 * time.Millisecond) // Samples that fell together would warm each other's caches.
	}
	for _, name := range allInits {
		plain[name], _ = l.run(name, "orders")
	}
	time.Sleep(40 * time.Second) // The sampler backs off meanwhile.
	require.Contains(b, linux.ReadText(nearLimit.cgroup.Path("note")), "(93%)", "candor is not sampling")
	for _, in := range idlers {
		in.before = in.cpu()
	}
	time.Sleep(time.Minute)

	fmt.Println("idle CPU with flat memory, % of a core")
	var mostMiB float64
	for _, in := range idlers {
		atMost(b, in.name, 100*(in.cpu()-in.before).Minutes(), 0.05)
		mostMiB = max(mostMiB, in.privateMiB())
	}
	memory := interleave(allInits, 1, func(name initName) float64 { return plain[name].privateMiB() })
	memory.print("private memory, idle", "MiB")
	atMost(b, "candor", memory.median(candor), 2.25)
	atMost(b, "the largest of those that sample", mostMiB, 2.25)
}

// withOwnStat gives a cgroup the real memory.stat of this benchmark, which costs more to read than a plain file.
// If that is of the other version, candor finds no figure in it, and goes on reading it at its resting pace.
func withOwnStat(b *testing.B, g container.Cgroup) container.Cgroup {
	membership := linux.ReadText("/proc/self/cgroup")
	root, own := "/sys/fs/cgroup/memory", regexp.MustCompile(`:memory:(.*)`).FindStringSubmatch(membership)
	if own == nil {
		root, own = "/sys/fs/cgroup", regexp.MustCompile(`0::(.*)`).FindStringSubmatch(membership)
	}
	require.NotNil(b, own, "this machine has no memory cgroup")
	stat := filepath.Join(root, own[1], "memory.stat")
	require.FileExists(b, stat)
	require.NoError(b, os.Remove(g.Path("memory.stat")))
	require.NoError(b, os.Symlink(stat, g.Path("memory.stat")))
	return g
}
