//go:build servers

package checks

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// footprint counts the sockets and the threads of everything in a container but candor.
func footprint(t *testing.T, c *container.Container) (sockets, threads int) {
	t.Helper()
	output, _ := c.Exec("sh", "-c", `cd /proc; set -- $(ls -d [0-9]* 2>/dev/null | grep -vx 1)
		for p; do ls -l $p/fd; done 2>/dev/null | grep -c socket:; for p; do ls $p/task; done 2>/dev/null | wc -l`)
	_, err := fmt.Sscan(output, &sockets, &threads)
	require.NoError(t, err, output)
	return sockets, threads
}

func TestManyChecksLeaveNothingOnTheServer(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	withPassword := func(t testing.TB) *servers.Server {
		s := servers.Postgres(t)
		require.NoError(t, os.WriteFile(s.Dir+"/pg_hba.conf", []byte("host all postgres 127.0.0.1/32 trust\nhost all all all scram-sha-256\n"), 0o644))
		return s
	}
	pooled := func(tb testing.TB) *servers.Server {
		backend := servers.Postgres(tb)
		backend.Start(tb, "--ready", "none", "--live", "none")
		return servers.PgBouncer(tb, backend)
	}
	for name, server := range map[string]struct {
		launch servers.Launcher
		url    string
	}{
		"Postgres": {servers.Postgres, "postgres://"}, "Postgres with a password": {withPassword, "postgres://app@"}, "PgBouncer": {pooled, "postgres://"},
		"MySQL": {servers.MySQL, "mysql://"}, "MariaDB": {servers.MariaDB, "mysql://"},
		"Redis": {servers.Redis, "redis://"}, "Valkey": {servers.Valkey, "redis://"},
		"ZooKeeper": {servers.ZooKeeper, "zookeeper://"}, "etcd": {servers.Etcd, "etcd://"}, "MongoDB": {servers.MongoDB, "mongodb://"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			requireHarmless(t, server.launch(t), server.url)
		})
	}
}

func requireHarmless(t *testing.T, s *servers.Server, url string) {
	c := unchecked(t, s)
	repeat := func(times int) {
		for range times {
			result := check(t, s, url)
			require.Equal(t, probes.Serving, result.State, result.Detail)
		}
	}
	repeat(30) // servers fill their pools of threads on demand
	socketsBefore, threadsBefore := footprint(t, c)
	repeat(container.Rounds(200, 10000))
	var sockets, threads int
	defer func() { t.Logf("sockets %d -> %d, threads %d -> %d", socketsBefore, sockets, threadsBefore, threads) }()
	c.Until("the server being as it was", func() bool {
		const background = 4 // threads that a server starts for reasons of its own
		const deferred = 1   // a JVM frees a closed socket only when its selector next wakes
		sockets, threads = footprint(t, c)
		return sockets <= socketsBefore+deferred && threads <= threadsBefore+background
	})
	require.True(t, s.Serving())
}

func mysqlNumber(t *testing.T, s *servers.Server, query string) int {
	t.Helper()
	output, err := servers.MySQLQuery(t, s, query)
	require.NoError(t, err, output)
	number, err := strconv.Atoi(output[strings.LastIndexAny(output, "\t\n")+1:])
	require.NoError(t, err, output)
	return number
}

// guardedMySQL has connection_control with its defaults. MySQL 8 knows it as a plugin, and later ones also as a component.
func guardedMySQL(t *testing.T, install string) (*servers.Server, *container.Container) {
	s := servers.MySQL(t)
	s.Args = append(s.Args, "--max-connections=20")
	c := unchecked(t, s)
	mysqlNumber(t, s, install+"; select 1")
	return s, c
}

const (
	guardPlugin    = "install plugin connection_control soname 'connection_control.so'"
	guardComponent = "install component 'file://component_connection_control'"
)

func TestMySQLWithItsGuardAgainstGuessedPasswords(t *testing.T) {
	t.Parallel()
	for name, install := range map[string]string{"plugin": guardPlugin, "component": guardComponent} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, c := guardedMySQL(t, install)
			done := 0
			c.Until("the guard being found, and 2,000 checks after that", func() bool {
				for range 100 {
					result := check(t, s, "mysql://")
					require.Equal(t, probes.Serving, result.State, result.Detail)
					if strings.Contains(result.Detail, "only that its port is open") {
						done++
					}
				}
				return done >= 2000
			})
			// The check's one, the test's own, and for each of them one that the server has closed but still counts.
			require.LessOrEqual(t, mysqlNumber(t, s, "show global status like 'Max_used_connections'"), 4)
			require.Less(t, mysqlNumber(t, s, "show global status like '%onnection_control_delay_generated'"), 5)

			// If the check were delayed from now on, the component would keep the server from stopping.
			prefix := map[string]string{"plugin": "connection_control_", "component": "component_connection_control."}[name]
			mysqlNumber(t, s, "set global "+prefix+"min_connection_delay = 3600000; select 1")
			require.Equal(t, probes.Serving, check(t, s, "mysql://").State)
			require.Zero(t, c.Stop())
			require.True(t, s.Clean(c.Output()))
			require.Equal(t, probes.NoAnswer, check(t, s, "mysql://").State)
		})
	}
}

func TestMySQLWithItsGuardAndAnAccountForTheCheck(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	s, c := guardedMySQL(t, guardComponent+"; create user candor_check@localhost")
	delays := func() int { return mysqlNumber(t, s, "show global status like '%onnection_control_delay_generated'") }
	c.Until("the guard being found, and then the remark going", func() bool {
		return check(t, s, "mysql://") == probes.Result{State: probes.Serving} && delays() >= 2
	})
	before := delays()
	for range 100 {
		require.Equal(t, probes.Serving, check(t, s, "mysql://").State)
	}
	require.Equal(t, before, delays())
}

func TestPostgresThatDelaysFailedLogins(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	require.NoError(t, os.WriteFile(s.Dir+"/pg_hba.conf", []byte("host all postgres 127.0.0.1/32 trust\nhost all all all scram-sha-256\n"), 0o644))
	s.Args = append(s.Args, "-c", "shared_preload_libraries=auth_delay", "-c", "auth_delay.milliseconds=600000", "-c", "max_connections=8")
	unchecked(t, s)
	for range 200 {
		require.Equal(t, probes.Serving, check(t, s, "postgres://app@").State)
	}
	require.Contains(t, check(t, s, "postgres://app@").Detail, "auth_delay")
	require.True(t, s.Serving())
}

func TestPostgresWhoseLoginsWaitForALock(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := unchecked(t, s)
	locker := c.Dial(s.Address)
	const lock = "begin; lock pg_authid\x00"
	_, err := io.WriteString(locker, "\x00\x00\x00\x17\x00\x03\x00\x00user\x00postgres\x00\x00"+"Q\x00\x00\x00"+string(rune(4+len(lock)))+lock)
	require.NoError(t, err)
	for said := ""; !strings.Contains(said, "LOCK TABLE"); {
		buffer := make([]byte, 4096)
		n, err := locker.Read(buffer)
		require.NoError(t, err)
		said += string(buffer[:n])
	}

	impatient, err := probes.Parse("postgres://" + s.Address)
	require.NoError(t, err)
	waiting := func() int {
		titles, _ := c.Exec("ps", "-eo", "args")
		return strings.Count(titles, "waiting")
	}
	tries := 0
	c.Until("20 attempts, and a login that waits", func() bool {
		require.Equal(t, probes.Result{Detail: "timed out"}, runWithin(t, 50*time.Millisecond, s, impatient))
		tries++
		return tries >= 20 && waiting() > 0
	})
	require.Equal(t, 1, waiting())
	require.NoError(t, locker.Close())
	require.Equal(t, probes.Result{State: probes.Serving}, check(t, s, "postgres://"))
}
