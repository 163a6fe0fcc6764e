//go:build slow

package jvm

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/servers"
)

func TestCassandra(t *testing.T) {
	t.Parallel()
	s := servers.Cassandra(t)
	run := func(t *testing.T, statement string) string {
		t.Helper()
		reply, err := servers.CQL(s, statement)
		require.NoError(t, err)
		return reply
	}

	// The other cases use the table that this one makes.
	require.True(t, t.Run("start and stop", func(t *testing.T) {
		n := start(t, s, "").passes("/readyz")
		run(t, "create keyspace test with replication = {'class': 'SimpleStrategy', 'replication_factor': 1} and durable_writes = false")
		run(t, "create table test.texts (id int primary key, body text)")

		// With no commit log, only a flush keeps this.
		run(t, "insert into test.texts (id, body) values (1, 'kept by the drain')")
		n.Stop()
		n.requireEnding(0, "stopped", "")
		require.Regexp(t, `\[RMI TCP Connection.* DRAINED`, n.Output(), "nodetool's drain, and not that of the JVM's own exit")
	}))
	t.Run("freeze, and inside TERM", func(t *testing.T) {
		n := start(t, s, "", quickChecks...).passes("/readyz")
		n.freezeAndThaw()
		require.Contains(t, run(t, "select body from test.texts"), "kept by the drain")
		n.signalJVM("TERM")
		n.requireEnding(143, "failed", "")
	})
	t.Run("fatal start", func(t *testing.T) {
		addSetting(t, s, "cassandra.yaml", "concurent_reads: 32")
		start(t, s, "").requireEnding(3, "failed", "bad-config")
	})
	// Only the table is on the small disk. A compaction of the system's tables would free room there,
	// and the commit log is a mapped file, which a full tmpfs answers with SIGBUS.
	failDisk := func(t *testing.T, policy string) node {
		addSetting(t, s, "cassandra.yaml", "disk_failure_policy: "+policy)
		n := start(t, s, onSmallDisks(s.Dir+"/data/test")).passes("/readyz")
		run(t, "insert into test.texts (id, body) values (2, 'no room')")
		n.fill(s.Dir + "/data/test")
		n.Exec(s.Beside("nodetool"), "flush", "test")
		return n
	}
	t.Run("failed disk, with the policy die", func(t *testing.T) {
		failDisk(t, "die").requireEnding(100, "failed", "disk-full")
	})
	t.Run("heap exhausted", func(t *testing.T) {
		n := start(t, s, "").passes("/readyz")
		run(t, "insert into test.texts (id, body) values (3, '"+strings.Repeat("x", 1<<20)+"')")
		_, err := servers.CQL(s, "select "+strings.Repeat("body + body, ", 300)+"id from test.texts where id = 3")
		require.Error(t, err)
		n.requireEnding(137, "oom", "heap-exhausted")
	})
	t.Run("failed disk, with the policy stop, and kill -9", func(t *testing.T) {
		n := failDisk(t, "stop")
		n.fails("/readyz")
		n.passes("/livez").signalJVM("KILL")
		n.requireEnding(137, "signaled", "")
		require.False(t, s.Clean(n.Output()))
	})
}
