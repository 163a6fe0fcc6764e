//go:build servers && slow

package wrappers

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

const patroniSettings = `scope: test
name: %[1]s
restapi: {listen: "%[2]s", connect_address: "%[2]s"}
etcd3: {host: "%[3]s"}
bootstrap:
  dcs: {ttl: 120, loop_wait: 1, retry_timeout: 30}
  initdb: [no-sync, {auth: trust}, {wal-segsize: "1"}]
postgresql:
  listen: "%[4]s"
  connect_address: "%[4]s"
  data_dir: %[5]s
  bin_dir: %[6]s
  pgpass: %[7]s/pgpass
  basebackup: {checkpoint: fast}
  authentication: {superuser: {username: postgres}, replication: {username: replicator}}
  parameters: {unix_socket_directories: %[7]s, shared_buffers: 16MB, fsync: "off"}
`

// member is one container of a Patroni cluster.
type member struct {
	watched
	db       *servers.Server
	settings string
}

// startMember follows the manual's recipe.
func startMember(t *testing.T, name string, etcd *servers.Server) member {
	db, api := servers.EmptyPostgres(t), container.Address()
	db.Network = etcd.Network
	settings := db.Beside("patroni.yml")
	text := fmt.Sprintf(patroniSettings, name, api, etcd.Address, db.Address, db.Dir, servers.PostgresBin(t), db.Beside(""))
	require.NoError(t, os.WriteFile(settings, []byte(text), 0o644))
	c := watch(t, on(db), []string{"--user", db.User, "--live", "http://" + api + "/liveness"}, need.Program(t, "patroni", "patroni"), settings)
	c.awaitReady()
	return member{c, db, settings}
}

func (m member) patronictl(args ...string) bool {
	output, code := m.Exec(append([]string{"patronictl", "-c", m.settings}, args...)...)
	return code == 0 && (strings.Contains(output, "Success") || strings.Contains(output, "stream") || strings.Contains(output, "running"))
}

func (m member) awaitRole(inRecovery string) {
	m.Until("pg_is_in_recovery() = "+inRecovery, func() bool {
		rows, _ := servers.SQL(m.t, m.db, "select pg_is_in_recovery()")
		return rows == inRecovery
	})
}

// awaitStreaming waits for a leader's replica. One that is promoted before then lacks the leader's last records, and the two part for good.
func (m member) awaitStreaming() {
	m.Until("a replica that streams", func() bool {
		rows, _ := servers.SQL(m.t, m.db, "select state from pg_stat_replication")
		return rows == "streaming"
	})
}

func (m member) failures() (total float64) {
	for series, value := range m.Metrics(m.listen) {
		if strings.HasPrefix(series, "candor_exits_total") || strings.HasPrefix(series, "candor_restarts_total") {
			total += value
		}
	}
	return total
}

func TestPatroni(t *testing.T) {
	t.Parallel()
	etcd := servers.Etcd(t)
	etcd.Start(t).Until("etcd serving", etcd.Serving)
	a := startMember(t, "a", etcd)
	a.Await("I am (a), the leader")
	b := startMember(t, "b", etcd)
	b.Await("following a leader")
	a.awaitStreaming()

	a.Until("a switchover", func() bool { return a.patronictl("switchover", "--master", "a", "--candidate", "b", "--force") })
	b.awaitRole("f")
	a.awaitRole("t")
	b.awaitStreaming()
	a.awaitReady()

	// In a pause, Patroni leaves a Postgres that somebody stops down.
	require.True(t, a.patronictl("pause", "--wait"))
	a.Kill("INT", a.awaitFollowed())
	a.Await("PAUSE: postgres is not running")
	a.AwaitRoute(a.listen, "/readyz", 503)
	a.AwaitRoute(a.listen, "/livez", 200)
	require.True(t, a.patronictl("resume", "--wait"))
	a.awaitReady()
	require.Zero(t, a.failures()+b.failures())

	b.Kill("KILL", b.awaitFollowed())
	b.awaitCounted("postgres", "signaled", 1)
	b.awaitReady()

	// A replica that is emptied and cloned again has lost nothing.
	before := a.awaitFollowed()
	a.Until("a reinit", func() bool { return a.patronictl("reinit", "test", "a", "--force") })
	a.AwaitGone(before)
	a.awaitFollowed()
	a.awaitReady()
	a.AwaitMetric(a.listen, "candor_data_dir_up", 1)
	require.Zero(t, a.failures())

	for _, m := range []member{a, b} {
		connectIdleClient(t, m.db)
		m.Stop()
		m.RequireEnding(0, "stopped")
		require.Contains(t, m.Output(), "goes first")
		require.NoFileExists(t, m.db.Dir+"/postmaster.pid", "Postgres removes it last")
	}
}

// awaitFollowed returns the postmaster, once candor follows it.
func (m member) awaitFollowed() int {
	m.Until("candor following the postmaster", func() bool {
		return strings.HasPrefix(container.Read(m.db.Dir+"/postmaster.pid"), fmt.Sprintln(m.ServerPID(m.listen)))
	})
	return m.server()
}
