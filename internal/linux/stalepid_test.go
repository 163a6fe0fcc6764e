package linux

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyANumberThatNoServerCanHaveIsStale(t *testing.T) {
	path := t.TempDir() + "/postmaster.pid"
	stale := func(pid int) int {
		require.NoError(t, os.WriteFile(path, []byte(strconv.Itoa(pid)+"\n/data\n"), 0o600))
		return StalePID(path)
	}
	require.Zero(t, StalePID(path))
	tasks, err := os.ReadDir("/proc/self/task")
	require.NoError(t, err)
	thread, _ := strconv.Atoi(tasks[1].Name())
	require.Equal(t, thread, stale(thread))
	require.Equal(t, 1<<22+1, stale(1<<22+1), "no process has that one")
	require.Zero(t, stale(os.Getppid()), "that may be a live server")
}

func TestParsePID(t *testing.T) {
	for content, want := range map[string]int{
		"42": 42, " 42\r\n": 42, "42\n/var/lib/postgresql\n1700000000\n5432\n": 42,
		"": 0, "\n42": 0, "-42\n": 0, "+42": 0, "42 43": 0, "0x2a": 0, "4294967338": 0,
	} {
		require.Equal(t, want, parsePID([]byte(content)), "%q", content)
	}
}

// A negative number would signal a whole group, and a wrapped one a stranger.
func FuzzParsePID(f *testing.F) {
	for _, seed := range []string{"42\n", "-1", "007\nmore", "99999999999999999999"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		pid := parsePID([]byte(content))
		require.GreaterOrEqual(t, pid, 0)
		if line, _, _ := strings.Cut(content, "\n"); pid != 0 {
			require.Equal(t, strconv.Itoa(pid), strings.TrimLeft(strings.TrimSpace(line), "0"))
			require.EqualValues(t, pid, int32(pid))
		}
	})
}
