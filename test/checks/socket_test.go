//go:build servers

package checks

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMySQLWithNoPortIsReadyThroughItsSocket(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	safe := func(t *testing.T, s *servers.Server) []string {
		return slices.Concat([]string{need.Program(t, "mysqld_safe", "mariadb-server")}, s.Args[1:])
	}
	// Each case returns the command. candor is root, and the server changes user by itself.
	for name, c := range map[string]struct {
		launch  servers.Launcher
		command func(*testing.T, *servers.Server) []string
	}{
		"MariaDB": {servers.MariaDB, func(_ *testing.T, s *servers.Server) []string { return append(s.Args, "--skip-networking") }},
		"behind mysqld_safe": {servers.MariaDB, func(t *testing.T, s *servers.Server) []string {
			return append(safe(t, s), "--skip-networking")
		}},
		"behind a script that becomes mysqld_safe": {servers.MariaDB, func(t *testing.T, s *servers.Server) []string {
			appendTo(t, s.Beside("start"), `exec "$@" --skip-networking`)
			return slices.Concat([]string{"sh", s.Beside("start")}, safe(t, s))
		}},
		"MySQL with its X protocol, behind a shell": {servers.MySQL, func(_ *testing.T, s *servers.Server) []string {
			replace(s, "--mysqlx=OFF", "--mysqlx-socket="+s.Beside("x"))
			return slices.Concat([]string{"sh", "-c", `"$@" --skip-networking; exit`, "sh"}, s.Args)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := c.launch(t)
			s.User, s.Args = "", append(s.Args, "--user=mysql")
			s.Args = c.command(t, s)
			running := awaitReadyByPresetAlone(t, s, "mysql+unix://"+s.Beside("socket"))
			running.Stop()
			running.RequireEnding(0, "stopped")
		})
	}
}

func TestATemporaryMariaDBIsNotAskedWhenTheRealOneHasNoPortEither(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	s := servers.EmptyMariaDB(t)
	script, err := os.ReadFile("../databases/testdata/mariadb-entrypoint.sh")
	require.NoError(t, err)
	appendTo(t, s.Beside("entrypoint.sh"), string(script))
	s.Args = slices.Concat([]string{"bash", s.Beside("entrypoint.sh")}, s.Args, []string{"--skip-networking"})
	c := container.Start(t, container.Spec{
		Args: presetOnly(s, "--listen", ":9770", "--check-interval", "10ms", "--check-timeout", "1h", "--live", clockOf(s)),
		Env:  []string{"DATA=" + s.Dir, "SOCKET=" + s.Beside("socket"), "GATE=" + s.Beside("gate")},
	})
	c.Await("paused")
	awaitIntervals(c, s)
	require.NotContains(t, c.AwaitRoute(candorsPort, "/status", 200), "mysql+unix")
	c.AwaitRoute(candorsPort, "/readyz", 503)
	appendTo(t, s.Beside("gate"), "")
	c.AwaitRoute(candorsPort, "/readyz", 200)
}

func TestMySQLWithItsGuardGetsOnlyAKnockAtItsSocket(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	s, c := guardedMySQL(t, guardComponent)
	atSocket, err := probes.Parse("mysql+unix://" + s.Beside("socket"))
	require.NoError(t, err)
	ask := func() probes.Result { return runWithin(t, container.Patience, s, atSocket) }
	c.Until("the guard being found", func() bool { return strings.Contains(ask().Detail, "only that its port is open") })
	before := mysqlNumber(t, s, abortedConnects)
	for range 100 {
		require.Equal(t, probes.Serving, ask().State)
	}
	require.Equal(t, before, mysqlNumber(t, s, abortedConnects))
	require.Zero(t, c.Stop())
	require.Equal(t, probes.NoAnswer, ask().State)
}

const abortedConnects = "show global status like 'Aborted_connects'"
