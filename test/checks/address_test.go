//go:build servers

package checks

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// withoutPtrace starts candor as containers do: root, but with no right to see another user's descriptors.
var withoutPtrace = []string{"setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"}

func presetOnly(s *servers.Server, flags ...string) []string {
	if s.User != "" {
		flags = append(flags, "--user", s.User)
	}
	return slices.Concat([]string{"candor", "--preset", s.Preset}, flags, []string{"--"}, s.Args)
}

func TestThePresetAloneFindsAnotherPort(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	// Here no argument names the port.
	fromVariable := func(t testing.TB) *servers.Server {
		s := servers.Postgres(t)
		i := slices.Index(s.Args, "-p")
		s.Args = slices.Concat([]string{"env", "PGPORT=" + s.Port()}, s.Args[:i], s.Args[i+2:])
		return s
	}
	for name, launch := range map[string]servers.Launcher{
		"Postgres": fromVariable, "MySQL": servers.MySQL, "MariaDB": servers.MariaDB, "Redis": servers.Redis, "Valkey": servers.Valkey,
		"ZooKeeper": servers.ZooKeeper, "etcd": servers.Etcd, "MongoDB": servers.MongoDB,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := launch(t)
			c := awaitReadyByPresetAlone(t, s, s.Preset+"://"+s.Address)
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(c.Output()))
		})
	}
}

// start runs a command line in a container of a server's pod.
func start(t *testing.T, s *servers.Server, args ...[]string) *container.Container {
	t.Helper()
	return container.Start(t, container.Spec{Network: s.Network, Args: slices.Concat(args...)})
}

// candorsPort is where a test reaches a candor with --listen :9770.
const candorsPort = "127.0.0.1:9770"

// awaitReadyByPresetAlone runs a server with no address given and no right to trace, and requires the address that the check finds.
func awaitReadyByPresetAlone(t *testing.T, s *servers.Server, check string) *container.Container {
	t.Helper()
	c := start(t, s, withoutPtrace, presetOnly(s, "--listen", ":9770", "--check-timeout", "1h"))
	c.AwaitRoute(candorsPort, "/readyz", 200)
	require.Contains(t, c.AwaitRoute(candorsPort, "/status", 200), `"`+check+`"`)
	require.Contains(t, c.AwaitRoute(candorsPort, "/metrics", 200), `check="`+check+`"`)
	return c
}

const podIP = "192.0.2.7"

// moveToPodIP has a server listen on an address of its pod that is not loopback's.
func moveToPodIP(t *testing.T, s *servers.Server) {
	t.Helper()
	output, err := s.Run(need.Program(t, "ip", "iproute2"), "address", "add", podIP+"/32", "dev", "lo")
	require.NoError(t, err, output)
	replace(s, "127.0.0.1", podIP)
}

// usePort changes only whole arguments, since a directory's random name may hold the same digits.
func usePort(s *servers.Server, port string) {
	s.Args[slices.Index(s.Args, s.Port())], s.Address = port, "127.0.0.1:"+port
}

func replace(s *servers.Server, pairs ...string) {
	for i, arg := range s.Args {
		s.Args[i] = strings.NewReplacer(pairs...).Replace(arg)
	}
}

func TestThePresetAloneFindsTheContainersAddress(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	moveToPodIP(t, s)
	usePort(s, "5432")
	awaitReadyByPresetAlone(t, s, "postgres://"+podIP+":5432")
}

func TestMariaDBNeverBlocksTheContainersAddress(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	moveToPodIP(t, s)
	replace(s, "--skip-name-resolve", "--max-connect-errors=3")
	hosts := s.Beside("hosts")
	appendTo(t, hosts, "127.0.0.1 localhost\n"+podIP+" db-0\n")
	appendTo(t, s.Beside("init.sql"), "create user app@'%';\n") // or it would not greet that address at all
	s.Args = append(s.Args, "--init-file="+s.Beside("init.sql"))
	c := start(t, s, []string{"sh", "-c", `mount -n --bind "$0" /etc/hosts && exec "$@"`, hosts},
		presetOnly(s, "--db-address", podIP+":"+s.Port(), "--check-interval", "1ms", "--check-timeout", "1h", "--on-unhealthy", "exit"))
	c.AwaitReady()
	c.Until("many checks, or a block", func() bool {
		return strings.Contains(c.OutputSoFar(), "1129") || mysqlNumber(t, s, "show global status like 'Aborted_connects'") > 50
	})
	output, err := s.Run("mariadb", "--no-defaults", "-h", podIP, "-P", s.Port(), "-u", "app", "-e", "do 1")
	require.NoError(t, err, "%s", output)
}

func TestTheCheckFollowsAServerThatMoves(t *testing.T) {
	t.Parallel()
	s, listen, port := servers.Redis(t), container.Address(), container.Port()
	c := start(t, s, presetOnly(s, "--listen", listen, "--check-interval", "20ms"))
	c.AwaitRoute(listen, "/readyz", 200)
	redis(t, s, "OK", "config", "set", "port", port)
	c.AwaitMetric(listen, `candor_check_up{check="redis://127.0.0.1:`+port+`",probe="ready",program="redis"}`, 1)
}

func TestEachProgramFindsItsOwnServer(t *testing.T) {
	t.Parallel()
	first, second, listen := servers.Redis(t), servers.Redis(t), container.Address()
	gate := second.Beside("gate")
	appendTo(t, second.Beside("start"), "until [ -e "+gate+" ]; do sleep .05; done; exec "+strings.Join(second.Args[:7], " "))
	appendTo(t, first.Beside("candor.yaml"), "programs:\n"+
		"  first: {main: true, preset: redis, command: ["+strings.Join(first.Args[:7], ", ")+"]}\n"+
		"  second: {main: true, preset: redis, command: [sh, "+second.Beside("start")+"]}\n")
	c := container.Candor(t, "--config", first.Beside("candor.yaml"), "--listen", listen)
	c.AwaitMetric(listen, `candor_program_ready{program="first"}`, 1)
	c.Until("an attempt", func() bool { return strings.Contains(c.AwaitRoute(listen, "/readyz", 503), "listens yet") })
	appendTo(t, gate, "")
	c.AwaitMetric(listen, `candor_check_up{check="redis://`+second.Address+`",probe="ready",program="second"}`, 1)
}

func TestAServerThatCannotBeFoundGetsAHintAndNoConnection(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	s := servers.Redis(t)
	c := start(t, s, []string{"candor", "--preset", "zookeeper", "--"}, s.Args)
	c.Await("this container listens only on " + s.Address + "). If it is still starting, wait. Otherwise name its address with --db-address")
	redis(t, s, "total_connections_received:1\r", "info", "stats")
}

func TestThePresetAloneFindsOtherKindsOfListener(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	// Each case changes a server, and returns the name that its check must get.
	for name, c := range map[string]struct {
		launch servers.Launcher
		change func(*testing.T, *servers.Server) string
	}{
		"IPv6 only": {servers.Redis, func(_ *testing.T, s *servers.Server) string {
			replace(s, "127.0.0.1", "::1")
			return "redis://[::1]:" + s.Port()
		}},
		"Redis on a Unix socket only": {servers.Redis, func(_ *testing.T, s *servers.Server) string {
			s.Args = append(s.Args, "--port", "0", "--unixsocket", s.Beside("socket"))
			return "redis+unix://" + s.Beside("socket")
		}},
		"Postgres on a Unix socket only": {servers.Postgres, func(_ *testing.T, s *servers.Server) string {
			s.Args = append(s.Args, "-h", "")
			return "postgres+unix://" + s.Beside(".s.PGSQL."+s.Port())
		}},
		"Sentinel": {servers.Redis, func(t *testing.T, s *servers.Server) string {
			appendTo(t, s.Beside("sentinel.conf"), "port "+s.Port()+"\n")
			require.NoError(t, os.Symlink(s.Args[0], s.Beside("redis-sentinel")))
			s.Args = []string{s.Beside("redis-sentinel"), s.Beside("sentinel.conf")}
			return "redis://" + s.Address
		}},
		"etcd's port for metrics": {servers.Etcd, func(_ *testing.T, s *servers.Server) string {
			s.Args = append(s.Args, "--listen-metrics-urls", "http://127.0.0.1:40000")
			return "etcd://127.0.0.1:40000"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := c.launch(t)
			awaitReadyByPresetAlone(t, s, c.change(t, s))
		})
	}
}

func TestAPoolerIsNotMistakenForItsBackendNextDoor(t *testing.T) {
	t.Parallel()
	backend := servers.Postgres(t)
	usePort(backend, "5432")
	pooler := servers.PgBouncer(t, backend)
	pooler.Args = []string{"env", "--chdir", pooler.Beside(""), pooler.Args[0], "pgbouncer.ini"}
	c := start(t, pooler, withoutPtrace, presetOnly(pooler, "--listen", ":9770"))
	c.Await("process up")
	start(t, backend, presetOnly(backend))
	c.AwaitRoute(candorsPort, "/readyz", 200)
	require.Contains(t, c.AwaitRoute(candorsPort, "/status", 200), `"postgres://`+pooler.Address+`"`)

	// candor has taken the pooler's identity to start it, and to see its sockets. That must leave no trace.
	output, code := c.Exec(slices.Concat(withoutPtrace, []string{"sh", "-c", "readlink /proc/1/fd/1 && grep -h ^[UG]id: /proc/1/task/*/status"})...)
	require.Zero(t, code, output)
	require.NotRegexp(t, `id:.*[1-9]`, output)
}

func TestASocketOfAServerThatAScriptHasStartedIsNotAsked(t *testing.T) {
	t.Parallel()
	s, listen := servers.Postgres(t), container.Address()
	s.Args = slices.Concat([]string{"sh", "-c", `"$@" -h ""; :`, "sh"}, s.Args)
	rounds := s.Beside("rounds")
	c := start(t, s, presetOnly(s, "--listen", listen, "--check-interval", "10ms", "--live", "exec:echo >>"+rounds))
	c.Await("ready to accept connections")
	enough := len(container.Read(rounds)) + 50
	c.Until("50 more rounds of checks", func() bool {
		status, body := c.Get(listen, "/readyz")
		require.Equal(t, 503, status, body)
		return len(container.Read(rounds)) >= enough
	})
}
