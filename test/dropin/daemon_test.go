//go:build servers

package dropin

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// newDaemonSite leaves nodaemon, the log and the pid file at their defaults.
func newDaemonSite(t *testing.T, text string) site {
	s := newSite(t, text)
	defaults := strings.NewReplacer("nodaemon=true\n", "", "logfile=%(here)s/supervisord.log\n", "", "pidfile=%(here)s/pid\n", "")
	write(t, s.dir, "supervisord.conf", defaults.Replace(container.Read(s.file)))
	return s
}

// script runs an entry point in the site's directory, below any init. Its sleep reaps no daemon, so it loops.
func (s site) script(t *testing.T, text string, init ...string) *container.Container {
	args := append(init, "sh", "-c", text+"\nwhile :; do sleep 0.1; done")
	return container.Start(t, container.Spec{Setup: "cd " + s.dir, Env: []string{"TMPDIR=" + s.dir}, Args: args})
}

func (s site) daemonPID(c *container.Container) int {
	s.awaitFile(c, "supervisord.pid", "\n")
	pid, _ := strconv.Atoi(strings.TrimSpace(container.Read(s.path("supervisord.pid"))))
	return pid
}

func TestADaemonReturnsAndItsProgramsRun(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newDaemonSite(t, "directory=/etc\numask=027\n[program:redis]\ncommand=sh -c 'echo $(pwd) $(umask); exec db 0 0'\nautorestart=true\nstartsecs=0\n")
		// The substitution ends only when the daemon has let go of both streams.
		c := s.script(t, "said=$("+tool+" -c supervisord.conf 2>&1); echo returned $?.")
		c.Await("returned 0.")
		daemon := s.daemonPID(c)
		require.Equal(t, daemon, s.pid(c, ""))
		stat, _ := c.Exec("cat", "/proc/"+strconv.Itoa(daemon)+"/stat")
		require.Equal(t, []string{"(supervisord)", strconv.Itoa(daemon)}, []string{strings.Fields(stat)[1], strings.Fields(stat)[5]}, "its name and session")

		s.await(c, "redis", "RUNNING")
		first := s.pid(c, "redis")
		s.awaitTail(c, "redis", "/etc 0027\nup "+strconv.Itoa(first))
		c.Kill("KILL", first)
		c.Until("the database being restarted", func() bool { return s.pid(c, "redis") > first })
		s.awaitTail(c, "redis", "up "+strconv.Itoa(s.pid(c, "redis")))
		s.awaitFile(c, "supervisord.log", "exited: redis (terminated by SIGKILL; not expected)")

		_, code := c.Exec(tool, "-c", s.file, "-l", s.path("second.log"), "-q", container.Dir(t))
		require.Equal(t, 2, code, "a second one finds the socket taken")

		output, _ := s.ctl(c, "shutdown")
		require.Equal(t, "Shut down\n", output)
		c.AwaitGone(daemon)
		logs, _ := filepath.Glob(s.path("redis-stdout---supervisor-*.log"))
		require.Len(t, logs, 1)
		require.Contains(t, container.Read(logs[0]), "flushed")
		require.NoFileExists(t, s.path("supervisord.pid"))
		require.NoFileExists(t, s.path("socket"))
	})
}

func (s site) awaitTail(c *container.Container, name, text string) {
	c.Until(text+" in the log of "+name, func() bool {
		output, _ := s.ctl(c, "tail "+name)
		return strings.Contains(output, text)
	})
}

func TestADaemonThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	s, address := newDaemonSite(t, "[program:a]\ncommand=sleep 999\n"), container.Address()
	taken := container.NewGate(t)
	c := s.script(t, taken.Wait()+"; CANDOR_LISTEN="+address+" "+installed(t, "supervisord")+"; echo returned $?.")
	c.Listen(address)
	taken.Open()
	c.Await("returned 125.")
	require.Contains(t, c.OutputSoFar(), "cannot listen on")
	require.NoFileExists(t, s.path("socket"))
}

func TestBelowAnInitItStaysInTheForeground(t *testing.T) {
	t.Parallel()
	for _, init := range [][]string{{original(t, "tini"), "--"}, {original(t, "dumb-init")}, {"candor", "--"}} {
		s := newDaemonSite(t, "[program:redis]\ncommand=db 0 0\n")
		c := start(t, nil, append(init, installed(t, "supervisord"), "-c", s.file)...)
		c.AwaitDB()
		c.Await("stays in the foreground")
		require.Equal(t, 0, c.Stop())
		require.Contains(t, c.Output(), "flushed")
	}
}

func TestADaemonForSetUpDoesNotEndTheOuterCandor(t *testing.T) {
	t.Parallel()
	s := newDaemonSite(t, "[program:redis]\ncommand=db 0 0\n")
	c := s.script(t, installed(t, "supervisord")+"; pid=$(cat supervisord.pid); until grep -qs up redis-stdout*; do sleep 0.02; done; kill $pid; while [ -e /proc/$pid ]; do sleep 0.02; done; exec db 0 0", "candor", "--")
	c.Kill("KILL", c.AwaitDB())
	c.RequireEnding(137, "signaled")
}

func TestADaemonsFailureEndsTheOuterCandor(t *testing.T) {
	t.Parallel()
	s := newDaemonSite(t, crashing)
	c := s.script(t, installed(t, "supervisord")+"; echo returned $?.", "candor", "--")
	c.Await("returned 0.")
	require.NoError(t, os.WriteFile(s.path("crash"), nil, 0o644))
	c.RequireEnding(3, "failed")
}

func TestADaemonOfHelpersLeavesTheOuterCandorItsOwnServer(t *testing.T) {
	t.Parallel()
	s := newDaemonSite(t, "[program:cron]\ncommand=false\nstartsecs=600\nstartretries=0\n")
	c := s.script(t, installed(t, "supervisord")+"; exec db 0 0", "candor", "--")
	database := c.AwaitDB()
	s.await(c, "cron", "FATAL")
	c.Kill("KILL", database)
	c.RequireEnding(137, "signaled")
}

func TestAServerThatALauncherLeavesKeepsTheContainerUp(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newSite(t, "[program:postgres]\ncommand=$DIR/service postgresql start\nstartsecs=600\nstartretries=0\n")
		write(t, s.dir, "service", "#!/bin/sh\nsetsid db 0 0 >"+s.path("out")+" 2>&1 &\nuntil grep -qs up "+s.path("out")+"; do sleep 0.02; done\n")
		c := s.start(t, tool)
		s.await(c, "postgres", "FATAL")
		require.Equal(t, 1, s.pid(c, ""))
		require.NotContains(t, container.Read(s.path("out")), "flush")
		require.Equal(t, 0, c.Stop())
	})
}

func TestADaemonsFilesHaveTheSameModes(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newDaemonSite(t, "umask=027\n[program:redis]\ncommand=db 0 0\nstderr_logfile=$DIR/named.log\n")
		c := s.script(t, "umask 000; "+tool+" -c supervisord.conf")
		s.daemonPID(c)
		s.awaitTail(c, "redis", "up ")
		c.Until("named.log being created", func() bool { _, err := os.Stat(s.path("named.log")); return err == nil })
		for pattern, want := range map[string]os.FileMode{"supervisord.pid": 0o640, "named.log": 0o640, "redis-stdout---*": 0o600} {
			paths, _ := filepath.Glob(s.path(pattern))
			require.Len(t, paths, 1, pattern)
			info, err := os.Stat(paths[0])
			require.NoError(t, err)
			require.Equal(t, want.String(), info.Mode().String(), pattern)
		}
	})
}

func TestADaemonLogsToItsCallersStdoutIfTheFileSaysSo(t *testing.T) {
	t.Parallel()
	sideBySide(t, "supervisord", func(t *testing.T, tool string) {
		s := newDaemonSite(t, "logfile=/dev/stdout\nlogfile_maxbytes=0\n[program:worker]\ncommand=sh -c '"+container.WaitFor("$DIR/crash")+"; exit 3'\nautorestart=false\n")
		c := s.script(t, tool+" -c supervisord.conf >>out; echo returned $?.")
		c.Await("returned 0.")
		s.await(c, "worker", "RUNNING")
		s.touch(t, "crash")
		c.Until("the crash in the caller's stdout", func() bool { return matches(container.Read(s.path("out")), `worker.*(code|status) 3`) != nil })
	})
}
