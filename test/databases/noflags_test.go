//go:build servers

package databases

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

// flagless starts a command line that begins with candor, or with a tool that it stands in for.
// The only settings besides the spec's are those that let a test watch.
func flagless(t *testing.T, spec container.Spec, args ...string) watched {
	listen := container.Address()
	spec.Args = args
	spec.Env = append(spec.Env, "CANDOR_LISTEN="+listen, "CANDOR_CHECK_INTERVAL=100ms", "CANDOR_CHECK_TIMEOUT=1h")
	return watched{container.Start(t, spec), t, listen}
}

// asUser is the server's command line behind gosu, if it needs a user.
func asUser(s *servers.Server) []string {
	if s.User == "" {
		return s.Args
	}
	return append([]string{"gosu", s.User}, s.Args...)
}

// serve runs `candor -- SERVER` until it is ready.
func serve(t *testing.T, s *servers.Server, env ...string) watched {
	c := flagless(t, container.Spec{Network: s.Network, Env: env}, append([]string{"candor", "--"}, asUser(s)...)...)
	c.await("/readyz", passing)
	return c
}

// inShell runs `candor -- sh -c SCRIPT`, with the server's command line in place of SERVER.
func inShell(t *testing.T, s *servers.Server, script string, env ...string) watched {
	return flagless(t, container.Spec{Network: s.Network, Env: env}, "candor", "--", "sh", "-c", withServer(script, s))
}

func withServer(script string, s *servers.Server) string {
	return strings.ReplaceAll(script, "SERVER", "'"+strings.Join(asUser(s), "' '")+"'")
}

func underMysqldSafe(t *testing.T) *servers.Server {
	s := servers.MariaDB(t).ListenEverywhere()
	s.Args[0], s.User = need.Program(t, "mysqld_safe", "mariadb-server"), ""
	s.Args = append(s.Args, "--log-error="+s.Beside("error.log"))
	s.Clean = func(string) bool { return strings.Contains(container.Read(s.Beside("error.log")), "Shutdown complete") }
	return s
}

// supervisordConf returns a file with the one program db.
func supervisordConf(t *testing.T, command string, more ...string) string {
	return container.File(t, "[supervisord]\nnodaemon=true\n[program:db]\ncommand="+command+"\n"+strings.Join(more, "\n"))
}

func TestAStopIsCleanWithNoFlags(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]func(*testing.T, *servers.Server) []string{
		"candor": func(_ *testing.T, s *servers.Server) []string { return append([]string{"candor", "--"}, asUser(s)...) },
		"tini": func(_ *testing.T, s *servers.Server) []string {
			return append([]string{"candor", "tini", "--"}, asUser(s)...)
		},
		"dumb-init": func(_ *testing.T, s *servers.Server) []string {
			return append([]string{"candor", "dumb-init"}, asUser(s)...)
		},
		"supervisord": func(t *testing.T, s *servers.Server) []string {
			return []string{"candor", "supervisord", "-c", supervisordConf(t, withServer("SERVER", s))}
		},
		"candor above itself as tini": func(t *testing.T, s *servers.Server) []string {
			tini := container.Dir(t) + "/tini"
			require.NoError(t, os.Symlink(container.Bin("candor"), tini))
			return append([]string{"candor", "--", tini, "--"}, asUser(s)...)
		},
	} {
		for server, launch := range map[string]func(*testing.T) *servers.Server{
			"Postgres with an idle client": func(t *testing.T) *servers.Server { return servers.Postgres(t).ListenEverywhere() }, "mysqld_safe": underMysqldSafe,
		} {
			t.Run(name+"/"+server, func(t *testing.T) {
				t.Parallel()
				s := launch(t)
				c := flagless(t, container.Spec{Network: s.Network}, line(t, s)...)
				c.await("/readyz", passing)
				if s.Preset == "postgres" {
					servers.ConnectIdleClient(t, s)
				}
				c.Stop()
				c.RequireEnding(0, "stopped")
				require.True(t, s.Clean(c.Output()))
				require.Contains(t, c.Output(), "inferred the preset "+s.Preset)
			})
		}
	}
}

func TestWhatTheUserSaysBeatsAnInferredPreset(t *testing.T) {
	t.Parallel()
	for name, line := range map[string]func(t *testing.T, server []string) []string{
		"--preset none": func(_ *testing.T, server []string) []string {
			return append([]string{"candor", "--preset", "none", "--"}, server...)
		},
		"strict mode": func(_ *testing.T, server []string) []string {
			return append([]string{"env", "CANDOR_STRICT_COMPAT=1", "candor", "tini", "--"}, server...)
		},
		"--rewrite": func(_ *testing.T, server []string) []string {
			return append([]string{"candor", "dumb-init", "-r", "15:15"}, server...)
		},
		"stopsignal": func(t *testing.T, server []string) []string {
			return []string{"candor", "supervisord", "-c", supervisordConf(t, strings.Join(server, " "), "stopsignal=TERM")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servers.Postgres(t)
			c := flagless(t, container.Spec{Network: s.Network}, line(t, asUser(s))...)
			c.Until("Postgres serving", s.Serving)
			require.Zero(t, c.Stop())
			require.Contains(t, c.Output(), "received smart shutdown request")
		})
	}
}

func TestAScriptThatBecomesAServerGetsItsSignalAndChecks(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	script := container.File(t, withServer("#!/bin/sh\nexec SERVER\n", s))
	c := flagless(t, container.Spec{Network: s.Network}, "candor", "--", script)
	c.AwaitMetric(c.listen, fmt.Sprintf(`candor_check_up{check="postgres://%s",probe="ready",program="file"}`, s.Address), 1)
	servers.ConnectIdleClient(t, s)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, s.Clean(""))
}

func TestACrashEndsTheContainerWithNoFlags(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"a log pipe": "SERVER | tee /dev/null",
		"tail -f":    "SERVER --daemonize yes --pidfile ''; exec tail -f /dev/null",
		"a loop":     "while :; do SERVER; echo restarting; sleep 1; done",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := inShell(t, servers.Redis(t).ListenEverywhere(), script)
			c.killServer("redis-server")
			c.RequireWrappedFailure(137, "signaled")
		})
	}
	t.Run("mysqld_safe", func(t *testing.T) {
		t.Parallel()
		c := serve(t, underMysqldSafe(t))
		c.killServer("mariadbd")
		c.RequireWrappedFailure(137, "signaled")
	})
	t.Run("mysqld_safe under supervisord", func(t *testing.T) {
		t.Parallel()
		s := underMysqldSafe(t)
		c := flagless(t, container.Spec{Network: s.Network}, "candor", "supervisord", "-c", supervisordConf(t, withServer("SERVER", s)))
		c.killServer("mariadbd")
		c.RequireWrappedFailure(137, "signaled")
	})
	for _, script := range []string{"while :; do SERVER --nonsense; echo restarting; sleep 1; done", "SERVER --nonsense; sleep infinity"} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			c := inShell(t, servers.Redis(t), script)
			c.RequireEnding(1, "failed")
			require.Contains(t, c.Verdict(), "its settings are wrong")
		})
	}
}

// killServer waits until the program is ready, and candor follows the one process of that name.
func (c watched) killServer(name string) {
	c.t.Helper()
	c.await("/readyz", passing)
	var pid int
	c.Until("candor following "+name, func() bool {
		pid = c.ServerPID(c.listen)
		namesakes := slices.DeleteFunc(c.Processes(), func(p container.Process) bool { return p.Name != name || p.Line == "" })
		return len(namesakes) == 1 && namesakes[0].PID == pid
	})
	c.Kill("KILL", pid)
}

func TestMySQLMayAskItsWrapperForARestart(t *testing.T) {
	t.Parallel()
	s := servers.MySQL(t).ListenEverywhere()
	c := inShell(t, s, `export MYSQLD_PARENT_PID=$$; while :; do SERVER; [ $? = 16 ] || exit; done`)
	c.await("/readyz", passing)
	first := c.ServerPID(c.listen)
	output, err := servers.MySQLQuery(t, s, "restart")
	require.NoError(t, err, output)
	c.AwaitGone(first)
	c.Until("another server", s.Serving)
	c.await("/readyz", passing)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.NotContains(t, c.Verdict(), "survived")
}

func TestTheLastMessageTellsOfAResetOfPostgres(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := serve(t, s)
	c.AwaitFollowed(c.PIDLike("^postgres: checkpointer"))
	c.Kill("KILL", c.PIDLike("^postgres: walwriter"))
	c.AwaitMetric(c.listen, `candor_exits_total{program="postgres",reason="failed"}`, 1)
	c.Until("Postgres serving", s.Serving)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Verdict(), "It had survived 1 crash.")
}

func TestAJobThatStartsAServerKeepsItsCode(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	for code, reason := range map[int]string{0: "completed", 5: "failed"} {
		c := inShell(t, s, fmt.Sprintf("SERVER --daemonize yes --pidfile ''; until redis-cli -p %s ping; do sleep .1; done; sh -c 'exit %d'", s.Port(), code))
		c.RequireEnding(code, reason)
		require.NotContains(t, c.Output(), "inferred")
	}
}

func TestSupervisordFollowsTheDaemonOfItsMainProgram(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ script, others string }{
		"alone":        {"SERVER --daemonize yes --pidfile ''", ""},
		"through exec": {"exec SERVER --daemonize yes --pidfile ''", ""},
		"of several":   {"SERVER --daemonize yes --pidfile ''\necho started", "[program:web]\ncommand=sleep 999"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servers.Redis(t).ListenEverywhere()
			conf := supervisordConf(t, container.File(t, withServer("#!/bin/sh\n"+c.script+"\n", s)), c.others)
			start := func() watched {
				w := flagless(t, container.Spec{Network: s.Network, Env: []string{"CANDOR_MAIN=db"}}, "candor", "supervisord", "-c", conf)
				w.await("/readyz", passing)
				return w
			}
			w := start()
			w.Stop()
			w.RequireEnding(0, "stopped")
			require.FileExists(t, s.Dir+"/dump.rdb")

			w = start()
			w.killServer("redis-server")
			w.RequireEnding(137, "signaled")
		})
	}
}

func TestAStrangersOOMKillLeavesRedisItsData(t *testing.T) {
	t.Parallel()
	s, cgroup := servers.Redis(t), container.CgroupV1(t, 1<<30)
	s.Args = append(s.Args, "--save", "")
	c := flagless(t, container.Spec{Network: s.Network, Setup: cgroup.Setup()}, append([]string{"candor", "--"}, s.Args...)...)
	c.await("/readyz", passing)
	// On cgroup v1 candor polls, so by the time that it counts the last kill it has long judged the first.
	for kills := 1; kills <= 3; kills++ {
		cgroup.CountOOMKills(kills)
		c.AwaitMetric(c.listen, "candor_oom_kills_total", float64(kills))
	}
	c.requireRoute("/readyz", passing)
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestRedisIsAskedAgainOnceItCanSave(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(watched, *container.Gate){
		"candor's own stop": func(_ watched, healthy *container.Gate) { healthy.Close() },
		"a request":         func(c watched, _ *container.Gate) { c.Signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, healthy := servers.Redis(t), container.NewGate(t).Open()
			c := serve(t, s, "CANDOR_LIVE="+healthy.Check(), "CANDOR_ON_UNHEALTHY=exit")
			require.NoError(t, os.Mkdir(s.Dir+"/dump.rdb", 0o755))
			stop(c, &healthy)
			c.Await("refuses to stop")
			require.NoError(t, os.Remove(s.Dir+"/dump.rdb"))
			require.True(t, s.Clean(c.Output()))
			require.NotContains(t, c.Verdict(), "KILL")
		})
	}
}

func TestASidecarDrainsNoNode(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	container.Write(t, dir+"/nodetool", "#!/bin/sh\ntouch "+dir+"/drained\n")
	c := flagless(t, container.Spec{Setup: "PATH=" + dir + ":$PATH"}, "candor", "--preset", "cassandra", "--", "sleep", "99")
	c.PIDOf("sleep")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.NoFileExists(t, dir+"/drained")
}
