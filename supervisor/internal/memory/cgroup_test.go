package memory

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

const (
	v2Mount  = "30 20 0:26 / /sys/fs/cgroup ro,nosuid - cgroup2 cgroup2 rw\n"
	cpuMount = "31 20 0:27 /kubepods/a /sys/fs/cgroup/cpu ro - cgroup cgroup rw,cpu\n"
	v1Mount  = "32 20 0:28 /kubepods/a /sys/fs/cgroup/memory ro master:5 - cgroup cgroup rw,memory\n"
)

func TestLocate(t *testing.T) {
	for name, c := range map[string]struct {
		membership, mountinfo, dir string
		v1                         bool
	}{
		"v2 with a namespace":     {"0::/\n", v2Mount, "/sys/fs/cgroup", false},
		"v2, privileged":          {"0::/kubepods/a\n", v2Mount, "/sys/fs/cgroup/kubepods/a", false},
		"v1 mounted at its own":   {"5:cpu:/kubepods/a\n4:memory:/kubepods/a\n", cpuMount + v1Mount, "/sys/fs/cgroup/memory", true},
		"hybrid":                  {"4:memory:/kubepods/a/b\n0::/\n", v2Mount + v1Mount, "/sys/fs/cgroup/memory/b", true},
		"a neighbour's mount":     {"4:memory:/kubepods/ab\n", v1Mount, "", true},
		"outside the namespace":   {"0::/../other\n", v2Mount, "", false},
		"a space in the mount":    {"0::/\n", `30 20 0:26 / /my\040cg ro - cgroup2 none rw`, "/my cg", false},
		"nothing mounted or read": {"", "", "", false},
	} {
		dir, v1 := cgroupDir("memory", c.membership, c.mountinfo)
		require.Equal(t, c.dir, dir, name)
		require.Equal(t, c.v1, v1, name)
	}
}

func dirWith(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func TestFigures(t *testing.T) {
	v1 := openCgroup(dirWith(t, map[string]string{
		"memory.oom_control": "oom_kill_disable 1\nunder_oom 0\noom_kill 2\n", "memory.limit_in_bytes": "9223372036854771712\n",
		"memory.usage_in_bytes": "500\n", "memory.max_usage_in_bytes": "700\n", "memory.stat": "inactive_file 1\ntotal_inactive_file 100\n",
	}), true)
	require.Equal(t, []uint64{2, 0, 700, 400}, []uint64{v1.OOMKills(), v1.Limit(), v1.Peak(), v1.WorkingSet()})
	v2 := openCgroup(dirWith(t, map[string]string{
		"memory.events": "oom 9\noom_kill 3\noom_group_kill 1\n", "memory.max": "1000\n", "memory.current": "50\n", "memory.stat": "inactive_file 60\n",
	}), false)
	require.Equal(t, []uint64{3, 1000, 0, 0}, []uint64{v2.OOMKills(), v2.Limit(), v2.Peak(), v2.WorkingSet()})
	require.Nil(t, openCgroup(t.TempDir(), false))
}

func TestUnreclaimable(t *testing.T) {
	for name, c := range map[string]struct {
		v1    bool
		stat  string
		size  uint64
		known bool
	}{
		"v2":             {false, "anon 1000\nfile 70000\nkernel 500\nkernel_stack 7\nsock 3\nshmem 20\nanon_thp 9\nslab_reclaimable 100\n", 1423, true},
		"v2 before 5.18": {false, "anon 1000\nkernel_stack 1\npagetables 2\npercpu 4\nslab_reclaimable 100\nslab_unreclaimable 8\n", 1015, true},
		"v2, mid-update": {false, "anon 1000\nkernel 5\nslab_reclaimable 100\n", 1000, true},
		"v1":             {true, "rss 1\ntotal_cache 70000\ntotal_rss 1000\ntotal_rss_huge 9\ntotal_shmem 20\n", 1020, true},
		"empty":          {false, "", 0, false},
	} {
		m := openCgroup(dirWith(t, map[string]string{"memory.events": "", "memory.oom_control": "", "memory.max": "max\n", "memory.stat": c.stat}), c.v1)
		size, known := m.Unreclaimable()
		require.Equal(t, c.size, size, name)
		require.Equal(t, c.known, known, name)
		if !c.v1 && !container.Race() {
			require.Zero(t, testing.AllocsPerRun(10, func() { m.Unreclaimable(); m.Limit() }), name)
		}
	}
}

func FuzzFigure(f *testing.F) {
	f.Add("anon_thp 9\nkernel 5\n", uint64(7))
	f.Fuzz(func(t *testing.T, rest string, want uint64) {
		parseField([]byte(rest), "anon ")
		got, found := parseField(fmt.Appendf(nil, "anon_thp 1\nanon %d\n%s", want, rest), "anon ")
		require.True(t, found)
		require.Equal(t, want, got)
	})
}

func FuzzLocate(f *testing.F) {
	f.Add("4:memory:/kubepods/a\n0::/\n", v2Mount+v1Mount)
	f.Fuzz(func(t *testing.T, membership, mountinfo string) {
		if dir, _ := cgroupDir("memory", membership, mountinfo); dir != "" {
			require.Equal(t, filepath.Clean(dir), dir)
		}
	})
}
