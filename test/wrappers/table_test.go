//go:build servers

package wrappers

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// wrapper is one way in which images start a server. In its command, USER and LINE stand for the
// server's user and command line. Without LINE, the server's arguments are appended.
type wrapper struct {
	name    string
	command []string
	// outlives is for one that would start the server again, or run on without it.
	outlives bool
	// adopted is for one that leaves the server to be candor's own child, whose status every kernel tells.
	adopted bool
}

func bash(text string) []string { return []string{"gosu", "USER", "bash", "-c", text, "bash"} }

var wrappers = []wrapper{
	{name: "su", command: []string{"su", "-s", "/bin/sh", "USER", "-c", "LINE"}},
	{name: "runuser", command: []string{"runuser", "-u", "USER", "--"}},
	{name: "script", command: []string{"gosu", "USER", "env", "SHELL=/bin/sh", "script", "-qec", "LINE", "/dev/null"}},
	{name: "sudo", command: []string{"sudo", "-u", "USER"}},
	{name: "gosu", command: []string{"gosu", "USER"}, adopted: true},
	{name: "python", command: []string{"gosu", "USER", "/usr/bin/python3", "-c", "import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)"}},
	{name: "bash", command: bash(`"$@"; :`)},
	{name: "bash with a trap that forwards", command: bash(`"$@" & trap "kill $!" TERM; wait; wait`)},
	{name: "bash with a trap that cannot run", command: bash(`trap 'echo stopping' TERM; "$@"; :`)},
	{name: "log pipe", command: bash(`"$@" 2>&1 | cat`)},
	{name: "daemon and tail", command: bash(`(setsid "$@" &); exec tail -f /dev/null`), outlives: true, adopted: true},
	{name: "loop", command: bash(`while :; do "$@"; sleep 1; done`), outlives: true},
	{name: "mysqld_safe", outlives: true},
}

func wrapperNamed(name string) wrapper {
	return wrappers[slices.IndexFunc(wrappers, func(w wrapper) bool { return w.name == name })]
}

// line returns the wrapper's command line for a server.
func (w wrapper) line(t *testing.T, s *servers.Server) (line []string) {
	if w.name == "mysqld_safe" {
		return slices.Concat([]string{need.Program(t, "mysqld_safe", "mariadb-server")}, s.Args[1:], []string{"--log-error=" + s.Beside("error.log")})
	}
	need.Program(t, w.command[0], w.command[0])
	replacer := strings.NewReplacer("USER", cmp.Or(s.User, "nobody"), "LINE", quoted(s.Args))
	for _, word := range w.command {
		line = append(line, replacer.Replace(word))
	}
	if slices.Contains(w.command, "LINE") {
		return line
	}
	return append(line, s.Args...)
}

// start runs a server behind the wrapper, with these flags. The server's failure ends the container.
func (w wrapper) start(t *testing.T, s *servers.Server, flags []string, env ...string) watched {
	t.Helper()
	return watch(t, on(s, env...), flags, w.line(t, s)...)
}

// serve starts a server under its preset, and waits until it is ready.
func (w wrapper) serve(t *testing.T, s *servers.Server) watched {
	t.Helper()
	c := w.start(t, s, preset(s))
	c.awaitReady()
	return c
}

// preset leaves the change of user to the wrapper.
func preset(s *servers.Server) []string {
	return []string{"--preset", s.Preset, "--db-address", s.Address}
}

func (w wrapper) requireFailure(c watched, code int, reason string) {
	c.t.Helper()
	if w.adopted {
		c.RequireEnding(code, reason)
	} else {
		c.RequireWrappedFailure(code, reason)
	}
}

// eachServerAndWrapper runs a test side by side for each pair that goes together.
func eachServerAndWrapper(t *testing.T, test func(t *testing.T, d database, w wrapper)) {
	eachDatabase(t, func(t *testing.T, d database) {
		tests := map[string]func(*testing.T){}
		for _, w := range wrappers {
			if w.name != "mysqld_safe" || d.name == "MariaDB" {
				tests[w.name] = func(t *testing.T) { test(t, d, w) }
			}
		}
		sideBySide(t, tests)
	}, "Postgres", "MariaDB", "Redis")
}

// logged is what the server has said so far. mysqld_safe keeps that in a file.
func logged(s *servers.Server, c *container.Container) string {
	return c.OutputSoFar() + container.Read(s.Beside("error.log"))
}

// clean waits for the end, and asks for the database's own evidence.
func clean(s *servers.Server, c *container.Container) bool {
	c.Wait()
	return s.Clean(logged(s, c))
}

func requireCleanStop(c watched, s *servers.Server) {
	c.t.Helper()
	c.RequireEnding(0, "stopped")
	require.True(c.t, clean(s, c.Container), "the database's own evidence of a clean shutdown")
}

// row is one run of a database, on data of its own, behind a wrapper.
type row struct {
	database
	wrapper wrapper
	server  *servers.Server
}

func TestEveryServerBehindEveryWrapper(t *testing.T) {
	t.Parallel()
	endings := map[string]func(row, *testing.T){
		"stop": row.stop, "preStop": row.preStop, "crash": row.crash, "failed start": row.failedStart,
		"failed shutdown": func(r row, t *testing.T) { r.failShutdown(r, t) },
	}
	eachServerAndWrapper(t, func(t *testing.T, d database, w wrapper) {
		for name, ending := range endings {
			for range container.Rounds(1, 5) {
				t.Run(name, func(t *testing.T) { ending(row{d, w, d.fresh(t).ListenEverywhere()}, t) })
			}
		}
	})
}

func (r row) stop(t *testing.T) {
	c := r.wrapper.serve(t, r.server)
	connectIdleClient(t, r.server)
	began := time.Now()
	c.Stop()
	t.Logf("the stop took %s", time.Since(began).Round(100*time.Millisecond))
	requireCleanStop(c, r.server)
	require.NotContains(t, c.Output(), "sending KILL")
}

func (r row) preStop(t *testing.T) {
	// The tests' checks are so frequent that three would fail during the hook.
	c := r.wrapper.start(t, r.server, append(preset(r.server), "--check-failures", "1000"), underKubernetes)
	c.awaitReady()
	c.stopAfter(r.shutdown(t, r.server))
	requireCleanStop(c, r.server)
}

func (r row) crash(t *testing.T) {
	c := r.wrapper.serve(t, r.server)
	c.Kill("KILL", c.server())
	r.requireKilled(c)
}

func (r row) requireKilled(c watched) {
	c.t.Helper()
	r.wrapper.requireFailure(c, 137, "signaled")
	// A wrapper that outlives the server may have started another, which is then stopped in good order.
	if !r.wrapper.outlives {
		require.False(c.t, clean(r.server, c.Container))
	}
}

func (r row) failedStart(t *testing.T) {
	const nonsense = "nonsense\n"
	bad, file := container.File(t, nonsense), r.server.Beside("setting")
	r.server.Args = append(r.server.Args, r.reading(file)...)
	// mysqld_safe reads the file too, and candor does not see its log. So the server waits at a FIFO until candor has found it.
	held := r.wrapper.name == "mysqld_safe"
	if held {
		makeFIFO(t, file)
	} else {
		require.NoError(t, os.Rename(bad, file))
	}
	c := r.wrapper.start(t, r.server, preset(r.server))
	if held {
		var fifo *os.File
		c.Until("the server opening the file", func() bool {
			fifo, _ = os.OpenFile(file, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return fifo != nil
		})
		c.server()
		require.NoError(t, os.Rename(bad, file), "so that the next server does not wait")
		_, _ = fmt.Fprint(fifo, nonsense)
		require.NoError(t, fifo.Close())
	}
	c.Wait()
	require.Contains(t, logged(r.server, c.Container), r.refusal)
	r.wrapper.requireFailure(c, 1, "failed")
}
