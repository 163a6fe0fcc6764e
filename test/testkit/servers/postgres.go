package servers

import (
	"bufio"
	"io"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

// PostgresBin returns the directory that holds postgres and its tools.
func PostgresBin(t testing.TB) string {
	t.Helper()
	path, err := filepath.EvalSymlinks(need.Program(t, "pg_controldata", "postgresql", "/usr/lib/postgresql/*/bin"))
	require.NoError(t, err)
	return filepath.Dir(path)
}

// Postgres prepares a cluster that trusts the role postgres. Settings can be appended to Args.
func Postgres(t testing.TB) *Server {
	t.Helper()
	s := EmptyPostgres(t)
	s.setUp(t, need.Program(t, "setpriv", "util-linux"), "--reuid=postgres", "--regid=postgres", "--init-groups",
		PostgresBin(t)+"/initdb", "--no-sync", "--auth=trust", "--wal-segsize=1", "-D", s.Dir)
	return s
}

// EmptyPostgres is Postgres without the initdb.
func EmptyPostgres(t testing.TB) *Server {
	t.Helper()
	bin := PostgresBin(t)
	s := prepare(t, "postgres", "postgres")
	s.Args = []string{bin + "/postgres", "-D", s.Dir, "-h", "127.0.0.1", "-p", s.Port(), "-k", s.Beside(""), "-c", "shared_buffers=16MB"}
	s.Serving = func() bool {
		_, err := SQL(t, s, "select 1")
		return err == nil
	}
	s.Clean = func(string) bool {
		control, _ := s.Run(bin+"/pg_controldata", s.Dir)
		return regexp.MustCompile(`cluster state: +shut down\n`).MatchString(control)
	}
	return s
}

// SQL runs a statement in Postgres, and returns the bare rows.
func SQL(t testing.TB, s *Server, statement string) (string, error) {
	return s.Run(PostgresBin(t)+"/psql", "-XAtq", "-h", "127.0.0.1", "-p", s.Port(), "-U", "postgres", "-c", statement)
}

// ConnectIdleClient logs in to Postgres and then says nothing, which keeps it from ever finishing the smart shutdown that a TERM begins.
func ConnectIdleClient(t testing.TB, s *Server) {
	t.Helper()
	logIn(t, s)
}

// ConnectBusyClient leaves Postgres with a statement that uses a core until it is cancelled.
func ConnectBusyClient(t testing.TB, s *Server) {
	t.Helper()
	const statement = "do 'begin loop end loop; end'\x00"
	_, err := io.WriteString(logIn(t, s), "Q\x00\x00\x00"+string(rune(4+len(statement)))+statement)
	require.NoError(t, err)
}

func logIn(t testing.TB, s *Server) io.Writer {
	t.Helper()
	conn, err := s.Network.TryDial(s.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "\x00\x00\x00\x17\x00\x03\x00\x00user\x00postgres\x00\x00")
	require.NoError(t, err)
	_, err = bufio.NewReader(conn).ReadString('Z') // ready for a query
	require.NoError(t, err)
	return conn
}
