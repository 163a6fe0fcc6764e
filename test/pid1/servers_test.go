//go:build servers

package pid1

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

var asPostgres = []string{"setpriv", "--reuid=postgres", "--regid=postgres", "--init-groups"}

// serve starts a server below an init, both as the server's user, and waits until it serves.
func serve(t *testing.T, s *servers.Server, init ...string) *container.Container {
	t.Helper()
	if s.User != "" {
		init = slices.Concat(asPostgres, init)
	}
	c := container.Start(t, container.Spec{Network: s.Network, Args: slices.Concat(init, []string{"--"}, s.Args)})
	c.Until("the server serving", s.Serving)
	return c
}

func TestPostgresKilledIsSignaled(t *testing.T) {
	t.Parallel()
	c := serve(t, servers.Postgres(t), "candor")
	c.Kill("KILL", c.PIDOf("postgres"))
	c.RequireEnding(137, "signaled")
}

func TestPostgresShutsDownOnIntDespiteAnIdleClient(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := serve(t, s, "candor", "--stop-signal", "INT")
	servers.ConnectIdleClient(t, s)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, s.Clean(c.Output()), "pg_controldata says shut down")
}

func killHard(t *testing.T, c *container.Container) {
	c.Signal(syscall.SIGKILL)
	require.Equal(t, 137, c.Wait())
}

func TestPostgresStartsAfterEveryHardKill(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	for range container.Rounds(8, 200) {
		killHard(t, serve(t, s, "candor"))
	}
	require.Equal(t, 0, serve(t, s, "candor").Stop())
}

func TestPostgresStartsAfterAHardKillUnderTini(t *testing.T) {
	t.Parallel()
	tini, s := need.Program(t, "tini", "tini"), servers.Postgres(t)
	for range container.Rounds(2, 10) {
		killHard(t, serve(t, s, tini))
		killHard(t, serve(t, s, "candor"))
	}
}

func TestPostgresStartsWhenItsOldLockFilesNameOneOfCandorsThreads(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	killHard(t, serve(t, s, "candor"))
	for _, form := range []string{"-D", "PGDATA"} {
		// Mounting /proc takes pid 2, so candor's first thread is 3.
		for _, path := range []string{s.Dir + "/postmaster.pid", s.Beside(".s.PGSQL." + s.Port() + ".lock")} {
			_, rest, _ := strings.Cut(readFile(t, path), "\n")
			require.NoError(t, os.WriteFile(path, []byte("3\n"+rest), 0o600))
		}
		spec := container.Spec{Network: s.Network, Args: slices.Concat(asPostgres, []string{"candor", "--"}, s.Args)}
		if at := slices.Index(spec.Args, "-D"); form == "PGDATA" {
			spec.Args, spec.Env = slices.Delete(spec.Args, at, at+2), []string{"PGDATA=" + s.Dir}
		}
		c := container.Start(t, spec)
		c.Until("Postgres serving, given "+form, s.Serving)
		require.DirExists(t, c.ProcPath(1, "task/3"))
		killHard(t, c)
	}
}

func TestZooKeepersCodeDependsOnWhoWasAsked(t *testing.T) {
	t.Parallel()
	s := servers.ZooKeeper(t)
	c := serve(t, s, "candor")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Verdict(), "exited with code 143")

	c = serve(t, s, "candor")
	c.Kill("TERM", c.PIDOf("java"))
	c.RequireEnding(143, "failed")
	require.Contains(t, c.Verdict(), "candor did not send one")
}

func TestRedisBehindAShellCompletesItsFinalSave(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	s.Args = slices.Concat([]string{"sh", "-c", `"$@"; :`, "sh"}, s.Args, []string{"--rdb-key-save-delay", "1000000"})
	c := serve(t, s, "candor")
	_, err := servers.RedisCommand(t, s, "set", "order", "paid")
	require.NoError(t, err)
	c.Stop()
	c.RequireEnding(0, "stopped")

	serve(t, s, "candor")
	value, err := servers.RedisCommand(t, s, "get", "order")
	require.NoError(t, err)
	require.Equal(t, "paid", value)
}

func TestPgCtlNeverFindsItsOldPIDAlive(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	options := strings.Join(s.Args[3:], " ") + " -c fsync=off"
	for range container.Rounds(3, 200) {
		c := container.Start(t, container.Spec{Args: slices.Concat(asPostgres, []string{
			"candor", "--pid-file", s.Dir + "/postmaster.pid", "--", servers.PostgresBin(t) + "/pg_ctl", "start", "-W", "-D", s.Dir, "-o", options,
		})})
		c.Await("ready to accept connections")
		c.Signal(syscall.SIGKILL)
		c.Wait()
	}
}
