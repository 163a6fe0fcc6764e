//go:build servers

package wrappers

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/need"
	"github.com/candor-init/candor/internal/testkit/servers"
)

// wrapper is one way in which images start a server. In its command, USER and LINE stand for the
// server's user and command line. Without LINE, the server's arguments are appended.
type wrapper struct {
	name     string
	command  []string
	respawns bool
}

func bash(text string) []string { return []string{"gosu", "USER", "bash", "-c", text, "bash"} }

var wrappers = []wrapper{
	{name: "su", command: []string{"su", "-s", "/bin/sh", "USER", "-c", "LINE"}},
	{name: "runuser", command: []string{"runuser", "-u", "USER", "--"}},
	{name: "script", command: []string{"gosu", "USER", "env", "SHELL=/bin/sh", "script", "-qec", "LINE", "/dev/null"}},
	{name: "sudo", command: []string{"sudo", "-u", "USER"}},
	{name: "gosu", command: []string{"gosu", "USER"}},
	{name: "python", command: []string{"gosu", "USER", "/usr/bin/python3", "-c", "import subprocess, sys; sys.exit(subprocess.run(sys.argv[1:]).returncode)"}},
	{name: "bash", command: bash(`"$@"; :`)},
	{name: "bash with a trap that forwards", command: bash(`"$@" & trap "kill $!" TERM; wait; wait`)},
	{name: "bash with a trap that cannot run", command: bash(`trap 'echo stopping' TERM; "$@"; :`)},
	{name: "log pipe", command: bash(`"$@" 2>&1 | cat`)},
	{name: "daemon and tail", command: bash(`(setsid "$@" &); exec tail -f /dev/null`)},
	{name: "loop", command: bash(`while :; do "$@"; sleep 1; done`), respawns: true},
	{name: "mysqld_safe", respawns: true},
}

// line returns the wrapper's command line for a server, or nil if the two do not go together.
func (w wrapper) line(t *testing.T, s *servers.Server) (line []string) {
	if w.name == "mysqld_safe" {
		if s.Preset != "mysql" {
			return nil
		}
		return slices.Concat([]string{need.Program(t, "mysqld_safe", "mariadb-server")}, s.Args[1:], []string{"--log-error=" + s.Beside("error.log")})
	}
	need.Program(t, w.command[0], w.command[0])
	replacer := strings.NewReplacer("USER", cmp.Or(s.User, "nobody"), "LINE", "'"+strings.Join(s.Args, "' '")+"'")
	for _, word := range w.command {
		line = append(line, replacer.Replace(word))
	}
	if slices.Contains(w.command, "LINE") {
		return line
	}
	return append(line, s.Args...)
}

// eachServerAndWrapper gives each server its wrappers one after another, on one data directory.
func eachServerAndWrapper(t *testing.T, test func(t *testing.T, s *servers.Server, w wrapper, line []string)) {
	need.Root(t)
	tests := map[string]func(*testing.T){}
	for name, launch := range map[string]servers.Launcher{"Postgres": servers.Postgres, "MariaDB": servers.MariaDB, "Redis": servers.Redis} {
		tests[name] = func(t *testing.T) {
			s := launch(t)
			if s.User == "" {
				require.NoError(t, os.Chmod(s.Dir, 0o777))
			}
			for _, w := range wrappers {
				if line := w.line(t, s); line != nil {
					t.Run(w.name, func(t *testing.T) { test(t, s, w, line) })
				}
			}
		}
	}
	sideBySide(t, tests)
}

// clean asks for the database's own evidence. mysqld_safe keeps that in a file.
func clean(s *servers.Server, c *container.Container) bool {
	defer os.Remove(s.Beside("error.log"))
	return s.Clean(c.Output() + container.Read(s.Beside("error.log")))
}

func TestEveryServerBehindEveryWrapper(t *testing.T) {
	t.Parallel()
	eachServerAndWrapper(t, func(t *testing.T, s *servers.Server, w wrapper, line []string) {
		start := func() watched {
			c := watch(t, on(s), []string{"--preset", s.Preset, "--db-address", s.Address}, line...)
			c.awaitReady()
			return c
		}
		c := start()
		c.Kill("KILL", c.server())
		if w.respawns {
			c.awaitKillCounted(s.Preset)
			c.awaitReady()
		} else {
			c.RequireWrappedFailure(137, "signaled")
			c = start()
		}

		connectIdleClient(t, s)
		began := time.Now()
		c.Stop()
		t.Logf("the stop took %s", time.Since(began).Round(100*time.Millisecond))
		c.RequireEnding(0, "stopped")
		require.True(t, clean(s, c.Container))
		require.NotContains(t, c.Output(), "sending KILL")
	})
}
