package checks

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/need"
	"github.com/candor-init/candor/internal/testkit/servers"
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
			s, p := launch(t), newPod(t)
			c := p.start(slices.Concat(withoutPtrace, presetOnly(s, "--listen", ":9770"))...)
			c.Await("is ready after")
			require.Contains(t, p.get("/metrics"), `check="`+s.Preset+"://"+s.Address+`"`)
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(c.Output()))
		})
	}
}

// pod is a network namespace of its own, with the address podIP, in which servers may use their usual ports.
type pod struct {
	t     *testing.T
	enter []string
}

const podIP = "192.0.2.7"

func newPod(t *testing.T) pod {
	t.Helper()
	need.Root(t)
	ip := need.Program(t, "ip", "iproute2")
	holder := container.Start(t, container.Spec{
		Adjust: func(cmd *exec.Cmd) { cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWNET },
		Setup:  ip + " link set lo up; " + ip + " address add " + podIP + "/32 dev lo; echo made",
		Args:   []string{"sleep", "9999"},
	})
	holder.Await("made")
	return pod{t, []string{"nsenter", "--net=/proc/" + strconv.Itoa(holder.PID()) + "/ns/net"}}
}

func (p pod) start(args ...string) *container.Container {
	p.t.Helper()
	return container.Start(p.t, container.Spec{Args: args, Adjust: func(cmd *exec.Cmd) {
		cmd.Path, cmd.Args = need.Program(p.t, "nsenter", "util-linux"), slices.Concat(p.enter, cmd.Args)
	}})
}

// get fetches a route from port 9770 of the pod, and returns the whole reply.
func (p pod) get(path string) string {
	cmd := exec.Command(p.enter[0], p.enter[1], need.Program(p.t, "socat", "socat"), "-t60", "-", "TCP:127.0.0.1:9770")
	cmd.Stdin = strings.NewReader("GET " + path + " HTTP/1.0\r\n\r\n")
	reply, _ := cmd.Output()
	return string(reply)
}

func replace(s *servers.Server, pairs ...string) {
	for i, arg := range s.Args {
		s.Args[i] = strings.NewReplacer(pairs...).Replace(arg)
	}
}

func TestThePresetAloneFindsTheContainersAddress(t *testing.T) {
	t.Parallel()
	s, p := servers.Postgres(t), newPod(t)
	replace(s, "127.0.0.1", podIP, s.Port(), "5432")
	c := p.start(slices.Concat(withoutPtrace, presetOnly(s, "--listen", ":9770"))...)
	c.Await("is ready after")
	require.Contains(t, p.get("/status"), `"postgres://`+podIP+`:5432"`)
}

func TestMariaDBNeverBlocksTheContainersAddress(t *testing.T) {
	t.Parallel()
	s, p := servers.MariaDB(t), newPod(t)
	replace(s, "127.0.0.1", podIP, "--skip-name-resolve", "--max-connect-errors=3")
	hosts := s.Beside("hosts")
	appendTo(t, hosts, "127.0.0.1 localhost\n"+podIP+" db-0\n")
	appendTo(t, s.Beside("init.sql"), "create user app@'%';\n") // or it would not greet that address at all
	s.Args = append(s.Args, "--init-file="+s.Beside("init.sql"))
	c := p.start(slices.Concat([]string{"sh", "-c", `mount -n --bind "$0" /etc/hosts && exec "$@"`, hosts}, presetOnly(s, "--check-interval", "1ms"))...)
	c.Await("is ready after")
	c.Until("many checks, or a block", func() bool {
		return strings.Contains(c.Output(), "1129") || mysqlNumber(t, s, "show global status like 'Aborted_connects'") > 50
	})
	output, err := exec.Command(p.enter[0], p.enter[1], "mariadb", "--no-defaults", "-h", podIP, "-P", s.Port(), "-u", "app", "-e", "do 1").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTheCheckFollowsAServerThatMoves(t *testing.T) {
	t.Parallel()
	s, listen, port := servers.Redis(t), container.Address(t), container.Port(t)
	c := container.Start(t, container.Spec{Args: presetOnly(s, "--listen", listen, "--check-interval", "20ms")})
	c.AwaitRoute(listen, "/readyz", 200)
	redis(t, s, "OK", "config", "set", "port", port)
	c.AwaitMetric(listen, `candor_check_up{check="redis://127.0.0.1:`+port+`",probe="ready",program="redis"}`, 1)
}

func TestEachProgramFindsItsOwnServer(t *testing.T) {
	t.Parallel()
	first, second, listen := servers.Redis(t), servers.Redis(t), container.Address(t)
	gate := second.Beside("gate")
	appendTo(t, second.Beside("start"), "until [ -e "+gate+" ]; do sleep .05; done; exec "+strings.Join(second.Args[:7], " "))
	appendTo(t, first.Beside("candor.yaml"), "programs:\n"+
		"  first: {main: true, preset: redis, command: ["+strings.Join(first.Args[:7], ", ")+"]}\n"+
		"  second: {main: true, preset: redis, command: [sh, "+second.Beside("start")+"]}\n")
	c := container.Candor(t, "--config", first.Beside("candor.yaml"), "--listen", listen)
	c.Await("first is ready")
	c.Until("an attempt", func() bool { return strings.Contains(c.AwaitRoute(listen, "/readyz", 503), "listens yet") })
	appendTo(t, gate, "")
	c.AwaitMetric(listen, `candor_check_up{check="redis://`+second.Address+`",probe="ready",program="second"}`, 1)
}

func TestAServerThatCannotBeFoundGetsAHintAndNoConnection(t *testing.T) {
	notUnderRace(t)
	t.Parallel()
	s := servers.Redis(t)
	c := container.Candor(t, append([]string{"--preset", "zookeeper", "--"}, s.Args...)...)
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
			s, p := c.launch(t), newPod(t)
			want := c.change(t, s)
			p.start(slices.Concat(withoutPtrace, presetOnly(s, "--listen", ":9770"))...).Await("is ready after")
			require.Contains(t, p.get("/status"), `"`+want+`"`)
		})
	}
}

func TestAPoolerIsNotMistakenForItsBackendNextDoor(t *testing.T) {
	t.Parallel()
	backend, p := servers.Postgres(t), newPod(t)
	replace(backend, backend.Port(), "5432")
	backend.Address = "127.0.0.1:5432"
	pooler := servers.PgBouncer(t, backend)
	pooler.Args = []string{"env", "--chdir", pooler.Beside(""), pooler.Args[0], "pgbouncer.ini"}
	c := p.start(slices.Concat(withoutPtrace, presetOnly(pooler, "--listen", ":9770"))...)
	c.Await("process up")
	p.start(presetOnly(backend)...)
	c.Await("is ready after")
	require.Contains(t, p.get("/status"), `"postgres://`+pooler.Address+`"`)

	// candor has taken the pooler's identity to start it, and to see its sockets. That must leave no trace.
	output, code := c.Exec(slices.Concat(withoutPtrace, []string{"sh", "-c", "readlink /proc/1/fd/1 && grep -h ^[UG]id: /proc/1/task/*/status"})...)
	require.Zero(t, code, output)
	require.NotRegexp(t, `id:.*[1-9]`, output)
}

func TestASocketOfAServerThatAScriptHasStartedIsNotAsked(t *testing.T) {
	t.Parallel()
	s, listen := servers.Postgres(t), container.Address(t)
	s.Args = slices.Concat([]string{"sh", "-c", `"$@" -h ""; :`, "sh"}, s.Args)
	c := container.Start(t, container.Spec{Args: presetOnly(s, "--listen", listen, "--check-interval", "10ms")})
	c.Await("ready to accept connections")
	require.Never(t, func() bool { return strings.Contains(c.Output(), "is ready after") }, time.Second, 50*time.Millisecond)
}
