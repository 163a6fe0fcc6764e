package servers

import (
	"slices"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

// MariaDB prepares a server that writes its pid to Beside("pid"). Settings can be
// appended to Args, and Args[0] can be replaced by mysqld_safe.
func MariaDB(t testing.TB) *Server {
	t.Helper()
	s := EmptyMariaDB(t)
	s.setUp(t, slices.Concat([]string{need.Program(t, "mariadb-install-db", "mariadb-server")}, s.Args[1:],
		[]string{"--user=mysql", "--skip-test-db", "--auth-root-authentication-method=normal", "--debug-no-sync"})...)
	return s
}

// EmptyMariaDB is MariaDB without the mariadb-install-db.
func EmptyMariaDB(t testing.TB) *Server {
	t.Helper()
	server, admin := need.Program(t, "mariadbd", "mariadb-server"), need.Program(t, "mariadb-admin", "mariadb-client")
	s := prepare(t, "mysql", "mysql")
	common := []string{"--no-defaults", "--datadir=" + s.Dir, ownTempDir(s), "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M", "--skip-name-resolve"}
	s.Args = slices.Concat([]string{server}, common,
		[]string{"--bind-address=127.0.0.1", "--port=" + s.Port(), "--socket=" + s.Beside("socket"), "--pid-file=" + s.Beside("pid")})
	s.Serving = func() bool {
		_, err := s.Run(admin, "--no-defaults", "-h", "127.0.0.1", "-P", s.Port(), "-u", "root", "status")
		return err == nil
	}
	s.Clean = printed("mariadbd: Shutdown complete")
	return s
}
