//go:build servers

package databases

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// withPreset runs a script under a preset whose checks go to a port of the test's own.
func withPreset(t *testing.T, preset, script string, flags ...string) watched {
	return watchScript(t, script, append([]string{"--preset", preset, "--db-address", container.Address()}, flags...)...)
}

func TestAPresetLeavesOneOffCommandsAlone(t *testing.T) {
	t.Parallel()
	for _, preset := range strings.Fields("postgres mysql redis mongodb etcd zookeeper kafka cassandra scylla foundationdb") {
		t.Run(preset, func(t *testing.T) {
			c := withPreset(t, preset, "sleep .2; echo version 1")
			require.Equal(t, 0, c.Wait())
			require.Equal(t, "version 1\n", c.Output())
			withPreset(t, preset, "exit 3").RequireEnding(3, "failed")
			withPreset(t, preset, "exit 20").RequireEnding(20, "failed")
		})
	}
}

func TestZooKeeperWithAnUnusableDirectoryIsNotOutOfMemory(t *testing.T) {
	t.Parallel()
	s := servers.ZooKeeper(t)
	require.NoError(t, os.Remove(s.Dir))
	container.Write(t, s.Dir, "")
	s.Start(t).RequireEnding(3, "failed")
}

func TestAJVMOutOfMemory(t *testing.T) {
	t.Parallel()
	s := servers.ZooKeeper(t)
	s.Args = slices.Insert(s.Args, 1, "-XX:+ExitOnOutOfMemoryError", "-Djute.maxbuffer=1000000000")
	c := watchServer(t, s)
	c.await("/readyz", passing)
	_, err := c.Dial(s.Address).Write([]byte{0x20, 0, 0, 0}) // announces a request that is larger than the heap
	require.NoError(t, err)
	c.RequireEnding(137, "oom")
	require.Contains(t, c.Output(), "java.lang.OutOfMemoryError")
	require.Contains(t, c.Verdict(), "exited with code 3")
}

func TestFoundationDBRestartsInPlaceOnExitZero(t *testing.T) {
	t.Parallel()
	address, dir := container.Address(), container.Dir(t)
	c := watchScript(t, "cd "+dir+"; "+container.WaitFor("code")+"; code=$(cat code); rm code; exit $code",
		"--preset", "foundationdb", "--db-address", address, "--max-restarts", "1")
	c.Listen(address) // stands in for its port
	exitOnceReady := func(run int, code string) {
		c.AwaitMetric(c.listen, `candor_restarts_total{program="foundationdb",scope="process"}`, float64(run-1))
		c.await("/readyz", passing)
		container.Write(t, dir+"/next", code)
		require.NoError(t, os.Rename(dir+"/next", dir+"/code"))
	}
	for run := 1; run <= 4; run++ {
		exitOnceReady(run, "0")
	}
	exitOnceReady(5, "20")
	c.RequireEnding(137, "oom")
}

func TestTheDrainComesBeforeTheStopSignal(t *testing.T) {
	t.Parallel()
	for _, preset := range []string{"cassandra", "scylla"} {
		dir := container.Dir(t)
		require.NoError(t, os.Symlink(need.Program(t, "sh", "dash"), dir+"/nodetool"))
		container.Write(t, dir+"/drain", "echo draining; "+container.WaitFor("gate")+"; echo drained >done")
		c := watch(t, func(flags ...string) *container.Container {
			return container.Start(t, container.Spec{
				Setup: "PATH=" + dir + ":$PATH; cd " + dir,
				Args:  slices.Concat([]string{"candor"}, flags, []string{"--", "sh", "-c", "trap 'cat done; exit 143' TERM; echo up; sleep 999 & wait"}),
			})
		}, "--preset", preset, "--db-address", container.Address(), "--pre-stop-timeout", "1h", "--server", "sh", "--log-level", "debug")
		c.Await("the server of " + preset + " is pid")
		c.Await("up\n")
		c.Signal(syscall.SIGTERM)
		c.Await("pre-stop: draining")
		c.requireRoute("/livez", passing)
		container.Write(t, dir+"/gate", "")
		c.RequireEnding(0, "stopped")
		require.Contains(t, c.Output(), "drained\n")
	}
}
