//go:build servers

package checks

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

const mariadbSecret = `p@ss"w:rd%$x`

// mariadb is a server whose root has a password, and which the test reaches as another user.
type mariadb struct {
	*container.Container
	server *servers.Server
	t      *testing.T
}

// startMariaDB runs some statements at the start. candor is root, and the server changes user by itself.
func startMariaDB(t *testing.T, s *servers.Server, statements string, env []string, flags ...string) mariadb {
	t.Helper()
	appendTo(t, s.Beside("init.sql"), "create user tester@localhost;\ngrant all on *.* to tester@localhost;\n"+
		"drop user root@'127.0.0.1';\nalter user root@localhost identified by '"+mariadbSecret+"';\n"+statements+"\n")
	s.User, s.Args = "", append(s.Args, "--user=mysql", "--init-file="+s.Beside("init.sql"))
	flags = append([]string{"--listen", ":9770", "--check-interval", "10ms", "--check-timeout", "1h"}, flags...)
	c := container.Start(t, container.Spec{Network: s.Network, Env: env, Args: slices.Concat(withoutPtrace, presetOnly(s, flags...))})
	c.Await("is ready after")
	return mariadb{c, s, t}
}

func (m mariadb) query(statement string) string {
	m.t.Helper()
	output, err := m.server.Run("mariadb", "--no-defaults", "-NB", "-S", m.server.Beside("socket"), "-u", "tester", "-e", statement)
	require.NoError(m.t, err, output)
	return output
}

func (m mariadb) count(name string) int {
	m.t.Helper()
	number, err := strconv.Atoi(strings.Fields(m.query("show global status like '" + name + "'"))[1])
	require.NoError(m.t, err)
	return number
}

// awaitChecks waits for that many connections besides its own.
func (m mariadb) awaitChecks(n int) {
	m.t.Helper()
	enough := m.count("Connections") + n
	m.Until("more checks", func() bool {
		enough++
		return m.count("Connections") >= enough
	})
}

// warnings counts the server's complaints about connections, and then stops it, which may cut an attempt short.
func (m mariadb) warnings() int {
	m.t.Helper()
	for _, route := range []string{"/status", "/metrics"} {
		require.NotContains(m.t, m.AwaitRoute(candorsPort, route, 200), "rd%$x")
	}
	output := m.OutputSoFar()
	m.Stop()
	require.NotContains(m.t, m.Output(), "rd%$x")
	return strings.Count(output, "Aborted connection") + strings.Count(output, "Access denied")
}

func TestMariaDBIsCheckedWithAnAccountThatItHas(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	const anywhere = "@'%' identified by '" + mariadbSecret + "';"
	for name, c := range map[string]struct {
		statements, variable, healthcheck string
		refusals                          int // on the way to that account
	}{
		"the official image's":     {"create user healthcheck" + anywhere, "MARIADB_ROOT_PASSWORD=stale", mariadbSecret, 0},
		"root with a variable":     {"create user root" + anywhere, "MARIADB_ROOT_PASSWORD=" + mariadbSecret, "", 0},
		"root with a file":         {"create user root" + anywhere, "MYSQL_ROOT_PASSWORD_FILE=", "", 0},
		"root with no password":    {"create user root@'127.0.0.1';", "A=b", "", 0},
		"root only at the socket":  {"", "MYSQL_ROOT_PASSWORD=" + mariadbSecret, "", 1},
		"root by its Unix user":    {"alter user root@localhost identified via mysql_native_password using 'invalid' or unix_socket;", "A=b", "", 1},
		"root after a stale file":  {"create user root" + anywhere, "MARIADB_ROOT_PASSWORD=" + mariadbSecret, "stale", 2},
		"the one made for a check": {"create user candor_check@localhost;", "A=b", "", 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servers.MariaDB(t)
			if c.healthcheck != "" {
				appendTo(t, s.Dir+"/.my-healthcheck.cnf", "[mariadb-client]\nport=3306\nuser=healthcheck\npassword="+c.healthcheck+"\n\n")
			}
			if strings.HasSuffix(c.variable, "_FILE=") {
				appendTo(t, s.Beside("secret"), mariadbSecret+"\n")
				c.variable += s.Beside("secret")
			}
			m := startMariaDB(t, s, c.statements, []string{c.variable})
			m.awaitChecks(50)
			require.Equal(t, c.refusals, m.count("Aborted_connects"))
			require.Zero(t, m.count("Aborted_clients"))
			require.LessOrEqual(t, m.warnings(), c.refusals)
		})
	}
}

func TestMariaDBWithNoAccountIsCheckedOnlyWhenSomebodyAsks(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	m := startMariaDB(t, s, "create user app@'%';", []string{"MARIADB_ROOT_PASSWORD=stale"}, "--live", clockOf(s))
	const refusals = 4 // root at the port; then at the socket root twice, and candor_check
	m.Until("every account having been tried", func() bool { return m.count("Aborted_connects") >= refusals })
	awaitIntervals(m.Container, s)
	require.Equal(t, refusals, m.count("Aborted_connects"))

	for _, ask := range []func(){
		func() { m.AwaitRoute(candorsPort, "/readyz", 200) },
		func() { m.AwaitRoute(candorsPort, "/livez", 200) },
		func() { m.AwaitRoute(candorsPort, "/metrics", 200) },
		func() { m.Ask("probe", "ready") },
		func() { m.Ask("status") },
	} {
		before := m.count("Aborted_connects")
		m.Until("an attempt", func() bool {
			ask()
			return m.count("Aborted_connects") > before
		})
		awaitIntervals(m.Container, s)
	}
	require.LessOrEqual(t, m.warnings(), refusals)
}

func TestAProbeOfARestingCheckIsNotAnsweredFromItsLastResult(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	s.Args = slices.Concat([]string{"sh", "-c", `"$@"; exit`, "sh"}, s.Args) // so that only the check can tell that it is frozen
	m := startMariaDB(t, s, "", nil, "--live", clockOf(s), "--check-timeout", "1s", "--server", "none")
	m.Await("user 'candor_check'")
	awaitIntervals(m.Container, s)
	m.Kill("STOP", m.PIDOf("mariadbd"))
	status, body := m.Get(candorsPort, "/readyz")
	require.Equal(t, 503, status, body)
	require.Regexp(t, "timed out|no result", body)
	m.Kill("CONT", m.PIDOf("mariadbd"))
	m.Await("passes its check mysql") // with nobody asking
}

func TestMariaDBWithNoAccountIsStillWatchedForOnUnhealthy(t *testing.T) {
	t.Parallel()
	startMariaDB(t, servers.MariaDB(t), "", nil, "--on-unhealthy", "exit").awaitChecks(50)
}

func TestMariaDBThatLosesItsSocketIsAskedAtItsPortAgain(t *testing.T) {
	t.Parallel()
	m := startMariaDB(t, servers.MariaDB(t), "create user candor_check@localhost;", nil)
	m.AwaitBody(candorsPort, "/status", "mysql+unix://")
	require.NoError(t, os.Remove(m.server.Beside("socket")))
	m.AwaitBody(candorsPort, "/status", "mysql://"+m.server.Address)
	m.Stop()
	require.NotContains(t, m.Output(), "fails its check")
}

func TestACheckOfTheUsersOwnGetsNoPasswordOfTheImages(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	m := startMariaDB(t, s, "create user app@'%';", []string{"MARIADB_ROOT_PASSWORD=stale"},
		"--ready", "mysql://"+s.Address, "--live", "mysql://"+s.Address, "--on-unhealthy", "exit")
	m.awaitChecks(10)
	m.Stop()
	require.NotContains(t, m.Output(), "user 'root'")
}
