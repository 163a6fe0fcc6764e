//go:build servers

package databases

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMariaDBUnderMysqldSafe(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	s.Args = slices.Concat([]string{need.Program(t, "mysqld_safe", "mariadb-server")}, s.Args[1:], []string{"--log-error=" + s.Beside("error.log")})
	start := func() watched {
		c := watchServer(t, s, "--pid-file", s.Beside("pid"))
		c.await("/readyz", passing)
		return c
	}

	c := start()
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, s.Clean(container.Read(s.Beside("error.log"))))
	require.NotContains(t, c.Output(), "KILL")

	c = start()
	c.Kill("KILL", c.PIDOf("mariadbd"))
	c.RequireWrappedFailure(137, "signaled")
}

func TestRedisAsADaemon(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t)
	s.Args = append(s.Args, "--daemonize", "yes", "--pidfile", s.Beside("pid"), "--logfile", s.Beside("log"))

	c := watchServer(t, s, "--pid-file", s.Beside("pid"))
	c.await("/readyz", passing)
	c.Kill("KILL", c.PIDOf("redis-server"))
	c.RequireEnding(137, "signaled")

	require.FileExists(t, s.Beside("pid"))
	c = watchServer(t, s, "--pid-file", s.Beside("pid"))
	c.await("/readyz", passing)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, s.Clean(container.Read(s.Beside("log"))))
}

func TestAManagerThatOutlivesItsDatabase(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T) (watched, int) {
		file := container.Dir(t) + "/pid"
		c := watchScript(t, "db 0 0 & echo $! >"+file+"; while :; do sleep .1; done", "--pid-file", file)
		pid := c.AwaitDB()
		c.await("/readyz", passing)
		return c, pid
	}
	t.Run("does not hide its death", func(t *testing.T) {
		c, pid := start(t)
		c.Kill("KILL", pid)
		c.RequireWrappedFailure(137, "signaled")
		require.NotContains(t, c.Output(), "--leftover-timeout")
	})
	t.Run("does not hide that it is frozen", func(t *testing.T) {
		c, pid := start(t)
		c.Kill("STOP", pid)
		require.Contains(t, c.await("/livez", failing), "frozen")
		c.Stop()
		c.RequireEnding(69, "unhealthy")
		require.Contains(t, c.Output(), "flushed")
	})
	t.Run("does not keep a stop from it", func(t *testing.T) {
		c, _ := start(t)
		c.Stop()
		c.RequireEnding(0, "stopped")
		require.Contains(t, c.Output(), "flushed")
	})
}

func TestTheExitStatusOfADatabaseThatItsParentNeverReaps(t *testing.T) {
	t.Parallel()
	for code, reason := range map[int]string{0: "completed", 6: "failed"} {
		file := container.Dir(t) + "/pid"
		c := watchScript(t, fmt.Sprintf("db 0 %d & echo $! >%s; exec sleep 999", code, file), "--pid-file", file)
		pid := c.AwaitDB()
		c.await("/readyz", passing)
		c.Kill("TERM", pid)
		c.RequireEnding(code, reason)
	}
}

func TestAPIDFileFromBeforeTheStartIsNotBelieved(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	container.Write(t, dir+"/pid", "200\n")
	// The script forks until a live child of its own has the old number.
	c := watchScript(t, `until [ "${!:-0}" -ge 200 ]; do kill -9 $! 2>/dev/null; sleep 999 & done
		sleep .5; db 0 0 & `+container.WaitFor(dir+"/gate")+"; echo $! >"+dir+"/pid; wait", "--pid-file", dir+"/pid")
	pid := c.AwaitDB()
	require.Contains(t, c.await("/readyz", failing), "names no running process")
	require.NotEqual(t, 200, c.ServerPID(c.listen))
	container.Write(t, dir+"/gate", "")
	c.AwaitServer(c.listen, pid)
	c.Await(fmt.Sprintf("the pid file names pid %d ", pid))
	require.NotContains(t, c.OutputSoFar(), "pid 200 ")
}

func TestAPIDFileThatNamesNoDescendantIsNotBelieved(t *testing.T) {
	t.Parallel()
	file := container.Dir(t) + "/pid"
	c := watchScript(t, `thread=$(ls /proc/1/task | tail -n 1)
		for text in 1 $thread 0 -1 4194305 nonsense; do echo $text >`+file+`; sleep .15; done
		db 0 0 & echo $! >`+file+"; wait", "--pid-file", file)
	c.AwaitServer(c.listen, c.AwaitDB())
	c.Stop()
	require.Equal(t, 1, strings.Count(c.Output(), "the pid file names pid"))
}

func TestASuccessor(t *testing.T) {
	t.Parallel()
	// start ends a temporary server, and leaves its script waiting for the gate before it does the rest.
	start := func(t *testing.T, rest string) (c watched, dir string) {
		dir = container.Dir(t)
		c = watchScript(t, "cd "+dir+"; db 0 0 & echo $! >pid; wait; "+container.WaitFor("gate")+"; "+rest, "--pid-file", dir+"/pid", "--ready", "file:"+dir+"/ready")
		pid := c.AwaitDB()
		c.AwaitServer(c.listen, pid)
		c.Kill("TERM", pid)
		c.Until("candor seeing it end", func() bool { return c.ServerPID(c.listen) != pid })
		return c, dir
	}
	t.Run("becomes the database", func(t *testing.T) {
		t.Parallel()
		c, dir := start(t, "touch ready; echo $$ >pid; exec db 0 0")
		container.Write(t, dir+"/gate", "")
		c.await("/readyz", passing)
		pid, err := strconv.Atoi(strings.TrimSpace(container.Read(dir + "/pid")))
		require.NoError(t, err)
		c.Kill("KILL", pid)
		c.RequireEnding(137, "signaled")
	})
	t.Run("is not awaited once the command fails", func(t *testing.T) {
		t.Parallel()
		c, dir := start(t, "exit 9")
		container.Write(t, dir+"/gate", "")
		c.RequireEnding(9, "failed")
	})
}

func TestAStopReachesADaemonThatAppearsLater(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	c := watchScript(t, "cd "+dir+"; trap '' TERM; echo deaf; "+container.WaitFor("gate")+
		"; db 0 0 >log & until [ -s log ]; do sleep .02; done; echo $! >pid; wait", "--pid-file", dir+"/pid")
	c.Await("deaf")
	c.Signal(syscall.SIGTERM)
	c.AwaitMetric(c.listen, `candor_program_state{program="sh",state="stopping"}`, 1)
	container.Write(t, dir+"/gate", "")
	c.RequireEnding(0, "stopped")
	require.Contains(t, container.Read(dir+"/log"), "flushed")
}

func TestADaemonThatFailsBeforeItsPIDFileIsAFailure(t *testing.T) {
	t.Parallel()
	script := `sh -c "while kill -0 $$ 2>/dev/null; do sleep .02; done; exit 5" &`
	container.Script(t, script, "--pid-file", container.Dir(t)+"/pid").RequireEnding(5, "failed")
}
