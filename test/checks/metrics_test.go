//go:build servers

package checks

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

func TestHistoryInTheImagesOwnLayer(t *testing.T) {
	t.Parallel()
	const kubernetes = "KUBERNETES_SERVICE_HOST=127.0.0.1"
	for name, c := range map[string]struct {
		variable, setup string
		persistent      float64
	}{
		"ends with a container of Kubernetes": {kubernetes, "", 0},
		"outlives a restart elsewhere":        {"A=b", "", 1},
		"is not a volume on the same disk":    {kubernetes, "mount -n --bind $D $D", 1},
	} {
		t.Run(name, func(t *testing.T) {
			dir := container.DiskDir(t)
			if !linux.OnRootMount(dir) {
				need.Skip(t, "/var/tmp on the root file system")
			}
			listen := container.Address()
			running := container.Start(t, container.Spec{
				Env: []string{c.variable, "D=" + dir}, Setup: c.setup,
				Args: []string{"candor", "--state-dir", dir, "--listen", listen, "--", "db", "0", "0"},
			})
			running.AwaitMetric(listen, "candor_oom_kills_total", 0) // so the history has been loaded
			running.AwaitMetric(listen, "candor_state_persistent", c.persistent)
			running.Stop()
			require.Equal(t, c.persistent == 0, strings.Contains(running.Output(), "in the image's own layer"))
		})
	}
}

func TestTotalsAreNotServedBeforeTheyAreLoaded(t *testing.T) {
	t.Parallel()
	dir, listen := container.Dir(t), container.Address()
	container.Script(t, "exit 3", "--name", "db", "--state-dir", dir).RequireEnding(3, "failed")
	// A pipe in the file's place answers when the test says so.
	path := filepath.Join(dir, "state.json")
	saved, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.Remove(path))
	require.NoError(t, syscall.Mkfifo(path, 0o644))

	c := container.Script(t, "exec db 0 0", "--name", "db", "--state-dir", dir, "--listen", listen)
	c.AwaitMetric(listen, `candor_program_up{program="db"}`, 1)
	require.NotRegexp(t, "candor_(exits_total|restarts_total|consecutive_failures|oom_kills_total)", c.AwaitRoute(listen, "/metrics", 200))

	require.NoError(t, os.WriteFile(path, saved, 0o644))
	c.Until("the totals", func() bool {
		failures, served := c.Metrics(listen)[`candor_exits_total{program="db",reason="failed"}`]
		require.True(t, !served || failures == 1, "the first value that is served must be the whole one")
		return served
	})
}
