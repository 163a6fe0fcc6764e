package checks

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/servers"
)

func forRedisAndValkey(t *testing.T, test func(*testing.T, servers.Launcher)) {
	t.Parallel()
	for name, launch := range map[string]servers.Launcher{"Redis": servers.Redis, "Valkey": servers.Valkey} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, launch)
		})
	}
}

func redis(t *testing.T, s *servers.Server, want string, words ...string) {
	t.Helper()
	reply, _ := servers.RedisCommand(t, s, words...)
	require.Contains(t, reply, want)
}

func TestAReplicaIsReadyOnceItHasSynced(t *testing.T) {
	forRedisAndValkey(t, func(t *testing.T, launch servers.Launcher) {
		primary, replica := launch(t), launch(t)
		primary.Args = append(primary.Args, "--repl-diskless-sync-delay", "0")
		replica.Args = append(replica.Args, "--replicaof", "127.0.0.1", primary.Port())
		w := watch(t, replica, nil)
		w.awaitFinding("has never synced", 503)

		// The primary is empty, so that only the sync can be what makes the replica ready.
		running := unchecked(t, primary)
		w.awaitReady()
		running.Stop()
		w.awaitFinding("has lost its primary", 200)

		running = unchecked(t, primary)
		redis(t, primary, "OK", "set", "key", "value")
		w.Until("the key arriving", func() bool {
			reply, _ := servers.RedisCommand(t, replica, "get", "key")
			return reply == "value"
		})
		running.Stop()
		require.Zero(t, w.Stop())
		watch(t, replica, nil).awaitFinding("serves the keys that it had before", 200)
	})
}

func TestTheImagesPasswordShowsThatItCannotSave(t *testing.T) {
	forRedisAndValkey(t, func(t *testing.T, launch servers.Launcher) {
		s := launch(t)
		s.Args = append(s.Args, "--requirepass", "hunter2")
		w := watch(t, s, []string{"REDISCLI_AUTH=hunter2"})
		w.awaitReady()
		require.NoError(t, os.Mkdir(s.Dir+"/dump.rdb", 0o700))
		redis(t, s, "started", "--no-auth-warning", "-a", "hunter2", "bgsave")
		w.awaitFinding("MISCONF", 503)
		require.NotContains(t, w.Output(), "hunter2")
	})
}

func TestAClusterThatHasNotFormedIsReadyWithARemark(t *testing.T) {
	forRedisAndValkey(t, func(t *testing.T, launch servers.Launcher) {
		s := launch(t)
		s.Args = append(s.Args, "--cluster-enabled", "yes", "--cluster-port", container.Port(t))
		watch(t, s, nil).awaitFinding("CLUSTERDOWN", 200)
	})
}

func TestPgBouncerIsReadyOnlyWithABackend(t *testing.T) {
	t.Parallel()
	backend := servers.Postgres(t)
	pooler := servers.PgBouncer(t, backend)
	appendTo(t, pooler.Beside("pgbouncer.ini"), "client_login_timeout = 2\nquery_wait_timeout = 2\n")
	w := watch(t, pooler, nil)
	w.awaitFinding("cannot reach its backend", 503)
	running := unchecked(t, backend)
	w.awaitReady()
	running.Stop()
	w.awaitFinding("cannot reach its backend", 503)
	unchecked(t, backend)
	w.awaitReady()
	require.NotContains(t, w.Output(), "failing liveness")
}
