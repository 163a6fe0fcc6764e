package observe

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestLinger(t *testing.T) {
	t.Parallel()
	t.Run("until a scrape that shows the ending", func(t *testing.T) {
		w := watch(t, "exit 3", "--linger", "1h")
		w.Await("candor: failed:")
		var last map[string]float64
		w.Until("its end", func() bool {
			if scrape := w.Metrics(w.address); len(scrape) > 0 {
				last = scrape
			}
			return !w.Running()
		})
		require.Equal(t, 1.0, last[exits("failed")])
		w.RequireEnding(3, "failed")
	})
	t.Run("until a stop request", func(t *testing.T) {
		w := watch(t, "exit 3", "--linger", "1h")
		w.Await("candor: failed:")
		require.Equal(t, 3, w.Stop())
	})
	t.Run("until its time is up", func(t *testing.T) {
		container.Script(t, "exit 3", "--linger", "100ms", "--listen", container.Address()).RequireEnding(3, "failed")
	})
	t.Run("not after a success", func(t *testing.T) {
		require.Zero(t, container.Script(t, "true", "--linger", "1h", "--listen", container.Address()).Wait())
	})
}

const lingers = "the container ends once /metrics has been scraped"

// inPod starts a script under Kubernetes and with a port. Its check never passes, unless a flag gives another.
func inPod(t *testing.T, script string, flags ...string) watched {
	address := container.Address()
	return watched{container.Start(t, container.Spec{
		Env:  []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "CANDOR_READY=file:/nowhere"},
		Args: container.ScriptArgs(script, slices.Concat([]string{"--name", "db", "--listen", address}, flags)...),
	}), t, address}
}

func requireNoLinger(t *testing.T, c *container.Container, code int) {
	t.Helper()
	require.Equal(t, code, c.Wait())
	require.NotContains(t, c.Output(), lingers)
}

func TestByDefaultOnlyAFailureThatWouldGoUnseenLingers(t *testing.T) {
	t.Parallel()
	t.Run("the second in a row, until it is scraped", func(t *testing.T) {
		state := "--state-dir=" + container.Dir(t)
		requireNoLinger(t, inPod(t, "exit 3", state).Container, 3)
		w := inPod(t, "exit 3", state)
		w.Await("candor: failed:")
		require.Contains(t, w.OutputSoFar(), lingers)
		w.AwaitMetric(w.address, exits("failed"), 2)
		w.RequireEnding(3, "failed")
	})
	t.Run("the first with no history, until a stop request", func(t *testing.T) {
		w := inPod(t, "exit 3")
		w.Await(lingers)
		require.Equal(t, 3, w.Stop())
	})
	t.Run("a refusal, which never had a process", func(t *testing.T) {
		w := inPod(t, "true", "--data-dir", container.Dir(t), "--require-file", "PG_VERSION")
		w.Await(lingers)
		require.Equal(t, 74, w.Stop())
	})
	t.Run("without the data directory's lock", func(t *testing.T) {
		data := "--data-dir=" + container.Dir(t)
		w := inPod(t, "exit 3", data)
		w.Await(lingers)
		require.Zero(t, container.Script(t, "true", data, "--lock-timeout=1h").Wait())
		require.True(t, w.Running())
		require.Equal(t, 3, w.Stop())
	})
	t.Run("not in a requested stop", func(t *testing.T) {
		w := inPod(t, "exec db 0 3")
		w.AwaitDB()
		w.Stop()
		requireNoLinger(t, w.Container, 3)
	})
	t.Run("not after it was ready", func(t *testing.T) {
		fail := container.NewGate(t)
		w := inPod(t, fail.Wait()+"; exit 3", "--ready=file:/")
		w.route("/readyz", 200)
		fail.Open()
		requireNoLinger(t, w.Container, 3)
	})
	t.Run("not with 0", func(t *testing.T) { requireNoLinger(t, inPod(t, "exit 3", "--linger=0").Container, 3) })
	t.Run("not outside Kubernetes", func(t *testing.T) {
		requireNoLinger(t, container.Script(t, "exit 3", "--ready=file:/nowhere", "--listen", container.Address()), 3)
	})
	t.Run("not a client under a preset", func(t *testing.T) {
		requireNoLinger(t, inPod(t, "pg_dump() { return 1; }; pg_dump", "--preset=postgres").Container, 1)
	})
	t.Run("not a client in the server's image", func(t *testing.T) {
		entryPoint := filepath.Join(container.Dir(t), "docker-entrypoint.sh")
		require.NoError(t, os.WriteFile(entryPoint, []byte("#!/bin/sh\nexec \"$@\"\n"), 0o755))
		requireNoLinger(t, container.Start(t, container.Spec{
			Env:  []string{"KUBERNETES_SERVICE_HOST=127.0.0.1", "CANDOR_PRESET=postgres", "CANDOR_LISTEN=" + container.Address()},
			Args: []string{"candor", "--", entryPoint, "false"},
		}), 1)
	})
}
