//go:build servers

package pid1

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

var asMySQL = []string{"setpriv", "--reuid=mysql", "--regid=mysql", "--init-groups"}

func TestMySQLStartsWhateverPIDItsOldSocketLockNames(t *testing.T) {
	t.Parallel()
	s := servers.MySQL(t)
	candor := []string{"candor", "--preset", "mysql", "--"}
	start := func(setup string, args ...[]string) *container.Container {
		c := container.Start(t, container.Spec{Network: s.Network, Setup: setup, Args: slices.Concat(asMySQL, slices.Concat(args...))})
		c.Await("mysqld: ready for connections")
		return c
	}
	// The shell's own commands take no pid.
	lock := func(socket string, pid int) string { return fmt.Sprintf("echo %d >%s.lock\n", pid, socket) }
	bare := slices.DeleteFunc(slices.Clone(s.Args), func(arg string) bool { return strings.HasPrefix(arg, "--socket=") })

	t.Log("after tini, and then after candor itself")
	killHard(t, start("", []string{need.Program(t, "tini", "tini"), "--"}, s.Args))
	require.Equal(t, "3\n", container.Read(s.Beside("socket.lock")))
	killHard(t, start("", candor, s.Args))
	killHard(t, start("", candor, s.Args))

	t.Log("with a pid that a later thread of candor's would get, or one of MySQL's own")
	for _, pid := range []int{12, 55} {
		killHard(t, start(lock(s.Beside("socket"), pid), candor, s.Args))
	}

	t.Log("behind an entry point, with both sockets in an included file")
	dir := container.Dir(t)
	container.Write(t, dir+"/sockets.cnf", "[mysqld]\nsocket = "+s.Beside("socket")+"\nmysqlx_socket = "+s.Beside("x")+"\n")
	file := container.File(t, "!includedir "+dir+"\n")
	entryPoint := container.Write(t, dir+"/docker-entrypoint.sh", "#!/bin/sh\n/bin/true\nexec \"$@\"\n")
	args := slices.Concat([]string{entryPoint, bare[0], "--defaults-file=" + file}, bare[2:], []string{"--mysqlx=FORCE", "--mysqlx-bind-address=127.0.0.1"})
	c := start(lock(s.Beside("socket"), 4)+lock(s.Beside("x"), 14)+"chown mysql "+s.Beside("x.lock"), candor, args)
	c.Await("socket: " + s.Beside("x"))
	require.NotContains(t, c.OutputSoFar(), "nother process with pid")
	killHard(t, c)

	t.Log("as supervisord")
	conf := container.File(t, "[supervisord]\nnodaemon=true\n[inet_http_server]\nport="+container.Address()+
		"\n[rpcinterface:supervisor]\nsupervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface\n[program:mysql]\ncommand="+strings.Join(s.Args, " "))
	killHard(t, start(lock(s.Beside("socket"), 3)+"export CANDOR_PRESET=mysql", []string{"candor", "supervisord", "-c", conf}))

	t.Log("with the default socket")
	c = start(lock("/tmp/mysql.sock", 4)+"chown mysql /tmp/mysql.sock.lock", candor, bare)
	c.Stop()
	c.RequireEnding(0, "stopped")
}
