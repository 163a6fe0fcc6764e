package servers

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

// PgBouncer prepares a pooler in the network of a Postgres, which need not be running. It trusts
// the role postgres. Settings can be appended to Beside("pgbouncer.ini").
func PgBouncer(t testing.TB, backend *Server) *Server {
	t.Helper()
	program := need.Program(t, "pgbouncer", "pgbouncer")
	s := prepare(t, "postgres", "postgres")
	s.Network = backend.Network
	settings := fmt.Sprintf("[databases]\npostgres = host=127.0.0.1 port=%s\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %s\n"+
		"unix_socket_dir =\nauth_type = trust\nauth_file = %s\nserver_login_retry = 1\n", backend.Port(), s.Port(), s.Beside("users"))
	require.NoError(t, os.WriteFile(s.Beside("pgbouncer.ini"), []byte(settings), 0o644))
	require.NoError(t, os.WriteFile(s.Beside("users"), []byte(`"postgres" "secret"`+"\n"), 0o644))
	s.Args = []string{program, s.Beside("pgbouncer.ini")}
	s.Serving = func() bool {
		_, err := SQL(t, s, "select 1")
		return err == nil
	}
	s.Clean = printed("got SIGINT, shutting down")
	return s
}
