//go:build servers

package checks

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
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
		replica.Network = primary.Network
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
		// A server that cannot save refuses to stop, so the test waits for the line that could leak, and not for the end.
		w.Await("MISCONF")
		require.NotContains(t, w.OutputSoFar(), "hunter2")
	})
}

func TestAnEmptyReplicaIsSeenThroughItsPassword(t *testing.T) {
	t.Parallel()
	const password = "p@ss/w:rd%"
	for name, commandLine := range map[string]func(t *testing.T, s *servers.Server) []string{
		"in an argument": func(_ *testing.T, s *servers.Server) []string {
			s.Args = append(s.Args, "--requirepass", password)
			return presetOnly(s)
		},
		"in a configuration file": func(t *testing.T, s *servers.Server) []string {
			appendTo(t, s.Beside("redis.conf"), `requirepass "`+password+`"`)
			s.Args = slices.Insert(s.Args, 1, s.Beside("redis.conf"))
			return presetOnly(s)
		},
		"in a variable of the user's own": func(t *testing.T, s *servers.Server) []string {
			s.Args = []string{"sh", "-c", `exec "$@" --requirepass "$MINE"`, "sh", s.Args[0], "--bind", "127.0.0.1", "--port", s.Port(), "--replicaof", "127.0.0.1", container.Port()}
			return append([]string{"env", "MINE=" + password}, presetOnly(s)...)
		},
		"in a program's own variable": func(t *testing.T, s *servers.Server) []string {
			appendTo(t, s.Beside("secret"), password+"\n")
			appendTo(t, s.Beside("start"), "exec "+strings.Join(s.Args, " ")+` --requirepass "$(cat $REDIS_PASSWORD_FILE)"`)
			appendTo(t, s.Beside("candor.yaml"), "programs:\n  redis: {preset: redis, command: [sh, "+s.Beside("start")+"], env: {REDIS_PASSWORD_FILE: "+s.Beside("secret")+"}}\n")
			return []string{"candor", "--config", s.Beside("candor.yaml")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, listen := servers.Redis(t), container.Address()
			s.Args = append(s.Args[:7], "--replicaof", "127.0.0.1", container.Port())
			c := container.Start(t, container.Spec{Args: commandLine(t, s), Env: []string{"CANDOR_LISTEN=" + listen}})
			watched{c, t, listen}.awaitFinding("has never synced", 503)
			c.Stop()
			require.NotContains(t, c.Output(), password)
		})
	}
}

func TestAPasswordThatTheCheckLacksIsToldAtOnce(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	s.Args = append(s.Args, "--user", "default", "on", ">hunter2", "+@all")
	watch(t, s, nil).Await("its state is unknown; set REDISCLI_AUTH")
}

func TestTheLogSaysWhyAStartIsNotReady(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	s := servers.Redis(t)
	s.Args = append(s.Args, "--replicaof", "127.0.0.1", container.Port())
	c := s.Start(t, "--ready", "redis://"+s.Address, "--ready", "exec:false", "--ready", "notify")
	for _, text := range []string{"has never synced with its primary)", "(exec:false: it exited with code 1)", "(notify: it has sent no READY=1)"} {
		c.Await(text)
	}
}

func TestAClusterThatHasNotFormedIsReadyWithARemark(t *testing.T) {
	forRedisAndValkey(t, func(t *testing.T, launch servers.Launcher) {
		s := launch(t)
		s.Args = append(s.Args, "--cluster-enabled", "yes", "--cluster-port", container.Port())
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
	w.Stop()
	require.NotContains(t, w.Output(), "failing liveness")
}
