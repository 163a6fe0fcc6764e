//go:build servers

package wrappers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestACrashBehindAWrapperIsTheEnding(t *testing.T) {
	t.Parallel()
	crash := func(text string) func(*testing.T) {
		return func(t *testing.T) {
			c := behind(t, servers.Redis(t), text)
			c.Kill("SEGV", c.server())
			c.RequireWrappedFailure(139, "signaled")
		}
	}
	sideBySide(t, map[string]func(*testing.T){
		"a pipe": crash(`"$@" | cat`),
		"a loop": crash(`while :; do "$@"; sleep 1; done`),
		"a daemon": func(t *testing.T) {
			c := behind(t, servers.Redis(t), `"$@" --daemonize yes --pidfile ""; exec tail -f /dev/null`)
			c.PIDLike("^tail -f") // The launcher, which has the server's name too, is gone by now.
			c.Kill("SEGV", c.server())
			c.RequireEnding(139, "signaled")
		},
	})
}

func TestACrashThatItsWrapperRestartsIsCounted(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, launch := range map[string]servers.Launcher{"loop": redisForAnyUser, "mysqld_safe": servers.MariaDB} {
		tests[name] = func(t *testing.T) {
			s := launch(t).ListenEverywhere()
			c := watch(t, on(s), append(preset(s), "--on-crash", "report"), wrapperNamed(name).line(t, s)...)
			c.awaitReady()
			c.Kill("KILL", c.server())
			c.awaitKillCounted(s.Preset)
			c.awaitReady()
			c.Stop()
			requireCleanStop(c, s)
		}
	}
	sideBySide(t, tests)
}

func TestAServerThatFailsAtOnceIsSeen(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	// In neither does the shell run another command before its exec, at which it could reap the server unseen.
	for _, text := range []string{"(./quick &);", "./quick &"} {
		tests[text] = func(t *testing.T) {
			c := script(t, "cd "+container.Dir(t)+"; cp /bin/false quick; exec sh -c '"+text+" exec tail -f /dev/null'",
				"--server", "quick", "--ready", "file:/nonexistent", "--on-crash", "exit")
			c.RequireEnding(1, "failed")
		}
	}
	sideBySide(t, tests)
}

func TestADaemonThatFailsAsItsLauncherEndsIsSeen(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	const launcher = `until [ -e go ]; do sleep .02; done
		setsid ./quick -c 'until [ -e adopted ]; do sleep .02; done; exit 3' & echo $! >pid`
	require.NoError(t, os.WriteFile(dir+"/launcher", []byte(launcher), 0o644))
	c := script(t, "cd "+dir+`; cp /bin/sh quick; ./quick launcher; touch adopted
		until grep -q zombie /proc/$(cat pid)/status; do sleep .02; done; touch over; exec tail -f /dev/null`,
		"--server", "quick", "--ready", "file:/nonexistent", "--on-crash", "exit")
	c.server()

	// Frozen meanwhile, candor still follows the launcher when it reaps the daemon.
	c.Signal(syscall.SIGSTOP)
	c.Until("candor being frozen", func() bool { return strings.HasPrefix(c.Field(1, "State"), "T") })
	require.NoError(t, os.WriteFile(dir+"/go", nil, 0o644))
	c.Until("the daemon's end", func() bool {
		_, err := os.Stat(dir + "/over")
		return err == nil
	})
	c.Signal(syscall.SIGCONT)
	c.RequireEnding(3, "failed")
}

func TestACrashOfOneOfPostgresProcesses(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	// The reset shows only once candor knows the checkpointer.
	awaitCanary := func(c watched) { c.AwaitFollowed(c.PIDLike("^postgres: checkpointer")) }
	c := behind(t, s, `exec "$@"`)
	for i, victim := range []string{"walwriter", "checkpointer"} {
		awaitCanary(c)
		c.Kill("KILL", c.PIDLike("^postgres: "+victim))
		c.awaitCounted("postgres", "failed", float64(i+1))
		c.Until("Postgres serving", s.Serving)
	}
	c.Stop()
	c.RequireEnding(0, "stopped")

	c = behind(t, s, `"$@"; :`, "--on-crash", "exit")
	awaitCanary(c)
	c.Kill("KILL", c.PIDLike("^postgres: walwriter"))
	c.RequireEnding(1, "failed")
	require.Contains(t, c.Verdict(), "has probably crashed")
	require.True(t, s.Clean(""))
}

func TestACleanRestartByAScriptIsNoFailure(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := behind(t, s, `(setsid "$@" &); exec tail -f /dev/null`)
	first := c.server()
	c.Kill("INT", first)
	c.AwaitGone(first)
	c.AwaitRoute(c.listen, "/readyz", 503)
	c.Exec("sh", "-c", "setsid gosu postgres '"+strings.Join(s.Args, "' '")+"' >/dev/null 2>&1 &")
	c.AwaitRoute(c.listen, "/readyz", 200)
	connectIdleClient(t, s)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.True(t, s.Clean(""))
}

func TestUnderAPIDFile(t *testing.T) {
	t.Parallel()
	start := func(t *testing.T, text string, flags ...string) (watched, int) {
		dir := container.Dir(t)
		c := script(t, "cd "+dir+"; "+text, append(flags, "--pid-file", dir+"/pid", "--name", "db")...)
		pid := c.AwaitDB()
		c.AwaitServer(c.listen, pid)
		return c, pid
	}
	// The server is a daemon here, so that candor has its status on any kernel.
	const daemon = "(db 0 3 & echo $! >pid); "
	neverReady := []string{"--ready", "file:/nonexistent"}
	sideBySide(t, map[string]func(*testing.T){
		"a crash before it is ready is counted": func(t *testing.T) {
			c, pid := start(t, "while :; do "+daemon+"while kill -0 $(cat pid) 2>/dev/null; do sleep .02; done; done", append(neverReady, "--on-crash", "report")...)
			c.Kill("TERM", pid)
			c.awaitCounted("db", "failed", 1)
		},
		"a stop does not hide such a crash": func(t *testing.T) {
			c, pid := start(t, daemon+"exec sleep 999", append(neverReady, "--on-crash", "report")...)
			c.Kill("TERM", pid)
			c.AwaitGone(pid) // by candor, which then has its status
			c.Stop()
			c.RequireEnding(3, "failed")
		},
		"a manager's death ends the container": func(t *testing.T) {
			c, _ := start(t, "db 2 0 & echo $! >pid; exec sleep 999", "--leftover-timeout", "500ms")
			c.AwaitRoute(c.listen, "/readyz", 200)
			c.Kill("KILL", c.PIDLike("^sleep 999"))
			c.RequireEnding(137, "signaled")
			require.Contains(t, c.Output(), "flushed")
		},
	})
}

func TestAnOrphansCrashIsLogged(t *testing.T) {
	t.Parallel()
	c := script(t, "ulimit -c 0; (sleep 998 &); exec db 0 0")
	c.AwaitDB()
	c.Kill("ABRT", c.PIDLike("^sleep 998"))
	c.Await("SIGABRT")
	require.Zero(t, c.Stop())
}

func TestAnIdleCandorDoesNotReadProc(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := container.Start(t, container.Spec{
		Setup: "mount -n -t tmpfs none /sys/fs/cgroup", // The samples of the memory are reads too.
		Args:  slices.Concat([]string{"candor", "--check-interval", "1h"}, s.Flags(), []string{"--", "bash", "-c", `"$@"; :`, "bash"}, s.Args),
	})
	c.AwaitFollowed(c.PIDLike("^postgres: checkpointer"))
	reads := func() string {
		_, rest, _ := strings.Cut(container.Read(fmt.Sprintf("/proc/%d/io", c.PID())), "syscr: ")
		return strings.Fields(rest)[0]
	}
	// Any polling, even the two seconds of a pid file's freeze watch, would show in every such span.
	c.Until("a span with no read at all", func() bool {
		before := reads()
		time.Sleep(3 * time.Second)
		return reads() == before
	})
}
