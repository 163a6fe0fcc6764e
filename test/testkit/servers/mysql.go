package servers

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

// MySQL prepares a server that writes its pid to Beside("pid"), and lets root in
// with no password. Settings can be appended to Args.
func MySQL(t testing.TB) *Server {
	t.Helper()
	server := fromCondaForge(t, "mysql", "mysqld")
	s := prepare(t, "mysql", "mysql")
	common := []string{server, "--no-defaults", "--datadir=" + s.Dir, ownTempDir(s), "--innodb-buffer-pool-size=16M", "--innodb-redo-log-capacity=32M", "--skip-log-bin"}
	s.setUp(t, slices.Concat(common, []string{"--initialize-insecure", "--user=mysql", "--innodb-flush-method=nosync", "--innodb-doublewrite=0"})...)
	s.Args = slices.Concat(common,
		[]string{"--mysqlx=OFF", "--bind-address=127.0.0.1", "--port=" + s.Port(), "--socket=" + s.Beside("socket"), "--pid-file=" + s.Beside("pid")})
	s.Serving = func() bool {
		_, err := MySQLQuery(t, s, "select 1")
		return err == nil
	}
	s.Clean = printed("mysqld: Shutdown complete")
	return s
}

// MySQLQuery runs a statement in MySQL or MariaDB as root, over its Unix socket, and returns the bare rows.
func MySQLQuery(t testing.TB, s *Server, statement string) (string, error) {
	return s.Run(need.Program(t, "mariadb", "mariadb-client"), "--no-defaults", "-NB", "-S", s.Beside("socket"), "-u", "root", "-e", statement)
}

// ownTempDir is for the set-up tools of MySQL and MariaDB, which run in no container and so share /tmp.
// As it starts, each deletes every temporary table that it finds there, in the middle of another's statement.
func ownTempDir(s *Server) string { return "--tmpdir=" + filepath.Dir(s.Dir) }
