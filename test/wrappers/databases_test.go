//go:build servers

package wrappers

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// database is how a test brings one kind of server to each of its endings.
type database struct {
	name string
	// filled runs the set-up, once for a whole test. empty prepares a server for a copy of that data.
	filled, empty servers.Launcher
	template      *servers.Server

	// shutdown is a shell command with which the database's own client shuts it down.
	shutdown func(*testing.T, *servers.Server) string
	// reading returns settings that name a file. If that holds nonsense, the server logs refusal and exits 1.
	reading func(file string) []string
	refusal string
	// failShutdown starts the server, has its shutdown fail, and checks the ending.
	failShutdown func(row, *testing.T)
}

var databases = []database{
	{
		name: "Postgres", filled: servers.Postgres, empty: servers.EmptyPostgres,
		shutdown: func(t *testing.T, s *servers.Server) string {
			return "gosu postgres " + servers.PostgresBin(t) + "/pg_ctl -D " + s.Dir + " stop"
		},
		reading: func(file string) []string { return []string{"-c", "hba_file=" + file} }, refusal: "could not load pg_hba.conf",
		failShutdown: row.panicInTheLastCheckpoint,
	},
	{
		name: "MariaDB", filled: servers.MariaDB, empty: servers.EmptyMariaDB,
		shutdown: func(_ *testing.T, s *servers.Server) string {
			// Over the socket the client would wait by itself, but it looks only once a second.
			return mariadbClient("mariadb-admin", s) + " shutdown && while [ -e " + s.Beside("pid") + " ]; do sleep .02; done"
		},
		reading: func(file string) []string { return []string{"--ssl-cert=" + file} }, refusal: "Unable to get certificate",
		failShutdown: row.killInTheDumpOfTheBufferPool,
	},
	{
		name: "Redis", filled: redisForAnyUser, empty: redisForAnyUser,
		shutdown: func(_ *testing.T, s *servers.Server) string { return redisClient(s) + " shutdown" },
		reading:  func(file string) []string { return []string{"--include", file} }, refusal: "FATAL CONFIG FILE ERROR",
		failShutdown: row.killInTheLastSave,
	},
}

// eachDatabase runs a test side by side for each database of these names.
func eachDatabase(t *testing.T, test func(t *testing.T, d database), names ...string) {
	need.Root(t)
	tests := map[string]func(*testing.T){}
	for _, d := range databases {
		if !slices.Contains(names, d.name) {
			continue
		}
		tests[d.name] = func(t *testing.T) {
			d.template = d.filled(t)
			test(t, d)
		}
	}
	sideBySide(t, tests)
}

// fresh prepares a server whose data no other test has touched.
func (d database) fresh(t *testing.T) *servers.Server { return d.empty(t).CopyData(t, d.template) }

// redisForAnyUser is for the wrappers, which run Redis as nobody.
func redisForAnyUser(t testing.TB) *servers.Server {
	need.Root(t)
	s := servers.Redis(t)
	require.NoError(t, os.Chmod(s.Dir, 0o777))
	return s
}

func psql(t *testing.T, s *servers.Server) string {
	return servers.PostgresBin(t) + "/psql -XAt -h 127.0.0.1 -U postgres -p " + s.Port()
}

func redisClient(s *servers.Server) string { return "redis-cli -p " + s.Port() }

func mariadbClient(name string, s *servers.Server) string {
	return name + " --no-defaults -u root -h 127.0.0.1 -P " + s.Port()
}

// makeFIFO makes a file at which a server of any user waits for the test.
func makeFIFO(t *testing.T, path string) {
	require.NoError(t, syscall.Mkfifo(path, 0))
	require.NoError(t, os.Chmod(path, 0o666))
}

// After this PANIC, Postgres still removes its pid file and says that it is shut down.
func (r row) panicInTheLastCheckpoint(t *testing.T) {
	c := r.wrapper.serve(t, r.server)
	require.NoError(t, os.Chmod(r.server.Dir+"/global/pg_control", 0))
	c.Stop()
	require.Contains(t, logged(r.server, c.Container), "PANIC")
	require.False(t, clean(r.server, c.Container))
	r.wrapper.requireFailure(c, 1, "failed")
}

func (r row) killInTheDumpOfTheBufferPool(t *testing.T) {
	dump := r.server.Dir + "/ib_buffer_pool.incomplete"
	makeFIFO(t, dump)
	c := r.wrapper.serve(t, r.server)
	pid := c.server()
	c.Signal(syscall.SIGTERM)
	c.Until("the dump", func() bool { return strings.Contains(logged(r.server, c.Container), "Dumping buffer pool") })
	c.Kill("KILL", pid)

	// With a reader, the FIFO does not hold up a server that the wrapper starts next.
	reader, err := os.OpenFile(dump, os.O_RDWR, 0)
	require.NoError(t, err)
	defer reader.Close()
	r.requireKilled(c)
}

func (r row) killInTheLastSave(t *testing.T) {
	c := r.wrapper.serve(t, r.server)
	pid := c.server()
	// Each key takes half an hour, though a signal cuts one such wait short.
	redis(t, r.server, "mset", "first", "paid", "second", "paid", "third", "paid")
	redis(t, r.server, "config", "set", "rdb-key-save-delay", "1800000000")
	c.Signal(syscall.SIGTERM)
	c.Until("the save", func() bool {
		unfinished, _ := filepath.Glob(r.server.Dir + "/temp-*.rdb")
		return len(unfinished) > 0
	})
	c.Kill("KILL", pid)
	r.requireKilled(c)
}
