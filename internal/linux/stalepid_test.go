package linux

import (
	"os"
	"strconv"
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
