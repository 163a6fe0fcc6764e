//go:build servers

package databases

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// gated makes the server's command wait for the returned function.
func gated(t *testing.T, s *servers.Server) (open func()) {
	gate := s.Beside("gate")
	s.Args = slices.Concat([]string{"sh", "-c", `until [ -e "$0" ]; do sleep .05; done; exec "$@"`, gate}, s.Args)
	return func() { container.Write(t, gate, "") }
}

func TestAPresetAndAnAddressAreEnough(t *testing.T) {
	t.Parallel()
	for process, launch := range map[string]servers.Launcher{
		"postgres": servers.Postgres, "mariadbd": servers.MariaDB, "redis-server": servers.Redis,
		"java": servers.ZooKeeper, "etcd": servers.Etcd, "mongod": servers.MongoDB, "mysqld": servers.MySQL, "valkey-server": servers.Valkey,
	} {
		t.Run(process, func(t *testing.T) {
			t.Parallel()
			s := launch(t)
			open := gated(t, s)
			c := watchServer(t, s, "--check-failures", "1")
			c.awaitText("/readyz", s.Address+": connection refused")
			c.requireRoute("/readyz", failing)
			c.requireRoute("/livez", passing)
			require.False(t, s.Serving())
			open()
			c.await("/readyz", passing)
			c.Until("the server serving", s.Serving)

			c.Stop()
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(c.Output()))

			// Checks time out only in this run, whose ending does not depend on them.
			c = watchServer(t, s, "--check-failures", "1", "--check-timeout", "1s")
			c.await("/readyz", passing)
			pid := c.PIDOf(process)
			c.Kill("STOP", pid)
			c.await("/livez", failing)
			c.await("/readyz", failing)
			c.Kill("CONT", pid)
			c.await("/readyz", passing)
			c.await("/livez", passing)
			c.Kill("KILL", pid)
			c.RequireEnding(137, "signaled")
			require.False(t, s.Clean(c.Output()))
		})
	}
}

func TestRedisIsLiveAndUnreadyWhileItLoads(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	c := watchServer(t, s)
	c.await("/readyz", passing)
	reply, err := servers.RedisCommand(t, s, "eval", "for i = 1, 20000 do redis.call('set', i, 'value' .. i) end return 'filled'", "0")
	require.NoError(t, err)
	require.Equal(t, "filled", reply)
	require.Equal(t, 0, c.Stop())

	s.Args = append(s.Args, "--key-load-delay", "10000", "--loading-process-events-interval-bytes", "1024")
	c = watchServer(t, s)
	c.awaitText("/readyz", "LOADING")
	c.requireAliveButUnready()
	reply, _ = servers.RedisCommand(t, s, "config", "set", "key-load-delay", "0")
	require.Equal(t, "OK", reply)
	c.await("/readyz", passing)
}

func TestPostgresIsLiveAndUnreadyInRecovery(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	container.Write(t, s.Dir+"/standby.signal", "")
	s.Args = append(s.Args, "-c", "hot_standby=off")
	c := watchServer(t, s)
	c.Await("entering standby mode")
	c.await("/startupz", passing)
	c.requireAliveButUnready()
	output, code := c.Exec("setpriv", "--reuid=postgres", servers.PostgresBin(t)+"/pg_ctl", "promote", "-D", s.Dir)
	require.Zero(t, code, output)
	c.await("/readyz", passing)
}

func (c watched) requireAliveButUnready() {
	c.t.Helper()
	c.requireRoute("/startupz", passing)
	c.requireRoute("/livez", passing)
	c.requireRoute("/readyz", failing)
}

func TestAMongoDBReplicaSetIsUnreadyUntilItIsInitiated(t *testing.T) {
	t.Parallel()
	s := servers.MongoDB(t)
	s.Args = append(s.Args, "--replSet", "set")
	c := watchServer(t, s)
	c.awaitText("/readyz", "no replica set configuration")
	c.requireAliveButUnready()
}

func TestPostgresStopsWithAnIdleClient(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := watchServer(t, s)
	c.await("/readyz", passing)
	servers.ConnectIdleClient(t, s)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, s.Clean(c.Output()))
}

func TestAFullServerStaysReadyAndLive(t *testing.T) {
	t.Parallel()
	const limit = 8
	for name, server := range map[string]struct {
		launch servers.Launcher
		limit  func(s *servers.Server)
	}{
		"redis":   {servers.Redis, func(s *servers.Server) { s.Args = append(s.Args, "--maxclients", fmt.Sprint(limit)) }},
		"mongodb": {servers.MongoDB, func(s *servers.Server) { s.Args = append(s.Args, "--maxConns", fmt.Sprint(limit)) }},
		"zookeeper": {servers.ZooKeeper, func(s *servers.Server) {
			container.Write(t, s.Beside("zoo.cfg"), fmt.Sprintf("%smaxClientCnxns=%d\ntickTime=60000\n", container.Read(s.Beside("zoo.cfg")), limit))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := server.launch(t)
			server.limit(s)
			c := watchServer(t, s, "--check-failures", "1", "--on-unhealthy", "exit")
			c.await("/readyz", passing)
			c.Until("the server being full", func() bool {
				if conn, err := c.TryDial(s.Address); err == nil {
					t.Cleanup(func() { _ = conn.Close() })
				}
				_, status := c.Get(c.listen, "/status")
				return strings.Contains(status, "too many connections")
			})
			c.requireRoute("/readyz", passing)
			c.requireRoute("/livez", passing)
			c.Stop()
			c.RequireEnding(0, "stopped")
		})
	}
}

func TestAKilledPostgresBackend(t *testing.T) {
	t.Parallel()
	killBackend := func(t *testing.T, setting string) watched {
		s := servers.Postgres(t)
		s.Args = append(s.Args, "-c", setting)
		c := watchServer(t, s, "--ready", "notify", "--ready", "postgres://"+s.Address)
		c.await("/readyz", passing)
		output, err := servers.SQL(t, s, `do $$ begin execute format('copy (select) to program %L', 'kill -9 ' || pg_backend_pid()); end $$`)
		require.Error(t, err, output)
		c.Await("terminated by signal 9")
		return c
	}
	t.Run("shows with the notify check", func(t *testing.T) {
		t.Parallel()
		c := killBackend(t, "restart_after_crash=on")
		c.Await("announced a second time that it is ready")
		c.await("/readyz", passing)
	})
	t.Run("ends the container without restart_after_crash", func(t *testing.T) {
		t.Parallel()
		killBackend(t, "restart_after_crash=off").RequireEnding(1, "failed")
	})
}
