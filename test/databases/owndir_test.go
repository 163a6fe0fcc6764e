//go:build servers

package databases

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// awaitWatched waits until candor knows the directory, which it then serves the free space of.
func (c watched) awaitWatched() { c.awaitText("/metrics", "candor_data_dir_free_bytes{") }

func redisCommand(t *testing.T, s *servers.Server, words ...string) {
	reply, err := servers.RedisCommand(t, s, words...)
	require.NoError(t, err, reply)
}

func TestAServersOwnDirectoryIsWatched(t *testing.T) {
	t.Parallel()
	for name, launch := range map[string]servers.Launcher{
		"etcd": servers.Etcd, "MongoDB": servers.MongoDB, "Postgres": servers.Postgres, "MariaDB": servers.MariaDB,
		"ZooKeeper": servers.ZooKeeper,
		"Redis": func(t testing.TB) *servers.Server {
			s := servers.Redis(t)
			s.Args = append(s.Args, "--appendonly", "yes", "--appenddirname", "journal")
			return s
		},
		"MariaDB that switches user, and has its directory in a file": func(t testing.TB) *servers.Server {
			s := servers.MariaDB(t)
			file := s.Beside("my.cnf")
			require.NoError(t, os.WriteFile(file, []byte("[mysqld]\r\ndatadir = \""+s.Dir+"\" # the volume\r\n"), 0o644))
			s.Args, s.User = slices.Concat([]string{s.Args[0], "--defaults-file=" + file, "--user=mysql"}, s.Args[3:]), ""
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := launch(t)
			c := flagless(t, container.Spec{Network: s.Network}, slices.Concat([]string{container.Bin("oldnode"), "candor", "--"}, asUser(s))...)
			c.await("/readyz", passing)
			c.awaitWatched()
			// Frozen, the server cannot die of the loss before candor has seen it.
			c.Kill("STOP", c.ServerPID(c.listen))
			empty(t, s.Dir)
			c.AwaitMetric(c.listen, "candor_data_dir_up", 0)
			c.Await("fails its check data-dir: " + s.Dir)
		})
	}
}

func TestWhatIsNoLossToRedis(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	c := serve(t, s)
	// awaitLook lets some rounds of checks pass, as the look at the directory keeps pace with them.
	awaitLook := func() {
		for range 2 {
			c.AwaitMetric(c.listen, "candor_data_dir_up", 1)
			redisCommand(t, s, "config", "resetstat")
			c.Until("another round of checks", func() bool {
				stats, _ := servers.RedisCommand(t, s, "info", "commandstats")
				return strings.Contains(stats, "cmdstat_ping")
			})
		}
		c.requireRoute("/readyz", passing)
	}
	redisCommand(t, s, "save")
	empty(t, s.Dir)
	awaitLook()
	require.NotContains(t, c.OutputSoFar(), "fails its check", "a snapshot has been moved away")

	redisCommand(t, s, "config", "set", "appendonly", "yes")
	c.awaitWatched()
	c.Await("Background AOF rewrite finished successfully")
	require.NoError(t, os.RemoveAll(s.Dir+"/appendonlydir"))
	c.awaitText("/readyz", "was deleted")
	redisCommand(t, s, "bgrewriteaof")
	c.await("/readyz", passing)

	c.AwaitCount("Background AOF rewrite finished successfully", 2)
	redisCommand(t, s, "config", "set", "appendonly", "no")
	require.NoError(t, os.RemoveAll(s.Dir+"/appendonlydir"))
	awaitLook()
}

func TestASecondPostgresOnOneVolume(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	first := serve(t, s)
	second := flagless(t, container.Spec{Env: []string{"CANDOR_LOCK_TIMEOUT=1h"}}, append([]string{"candor", "--"}, asUser(s)...)...)
	second.awaitText("/readyz", "another container holds "+s.Dir)

	for _, tool := range [][]string{{"--", "gosu", "postgres", s.Args[0], "--version"}, {"--preset", "postgres", "--", "sh", "-c", "echo backing up as postgres"}} {
		c := flagless(t, container.Spec{Env: []string{"PGDATA=" + s.Dir}}, append([]string{"candor"}, tool...)...)
		require.Zero(t, c.Wait(), "a tool takes no lock")
	}

	first.Stop()
	first.RequireEnding(0, "stopped")
	second.await("/readyz", passing)
}

func TestASecondPostgresWaitsHoweverItsDirectoryIsGiven(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	serve(t, s)
	link, settings := s.Beside("link"), s.Beside("postgresql.conf")
	require.NoError(t, os.Symlink(filepath.Base(s.Dir), link))
	container.Write(t, settings, "data_directory = '"+s.Dir+"'")
	postgres := "gosu postgres " + s.Args[0]
	for _, command := range [][]string{
		{"--", "sh", "-c", "export PGDATA=" + link + "; exec " + postgres},
		{"--", "sh", "-c", postgres + " -c config_file=" + settings},
		{"--preset", "postgres", "--", container.File(t, "#!/bin/sh\nD="+s.Dir+"\n"+postgres+" -D $D &\napp\n")},
	} {
		c := flagless(t, container.Spec{Env: []string{"CANDOR_LOCK_TIMEOUT=1h", "PGDATA=/elsewhere"}}, append([]string{"candor"}, command...)...)
		c.awaitText("/readyz", "another container holds "+s.Dir)
	}

	other := servers.Postgres(t)
	other.Args = slices.Delete(other.Args, 1, 3)
	inShell(t, other, "PGDATA="+other.Dir+" SERVER", "PGDATA="+s.Dir).await("/readyz", passing)
}

func TestAPostgresWhoseDirectoryOnlyTheRunShowsLocksIt(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	s.Args = slices.Delete(s.Args, 1, 3)
	script := withServer("export PGDATA=$(echo "+s.Dir+"); exec SERVER", s)
	flagless(t, container.Spec{}, "candor", "--", "sh", "-c", script).await("/readyz", passing)

	// Postgres's own lock goes by the old pid and by System V memory, so the second container has its own of both, as real ones do.
	second := flagless(t, container.Spec{Setup: "for i in $(seq 99); do /bin/true; done"}, "unshare", "--ipc", "candor", "--", "sh", "-c", script)
	second.RequireEnding(74, "data-dir")
	require.Contains(t, second.Verdict(), "another container holds "+s.Dir)
	require.NotContains(t, second.Output(), " is ready after")
}
