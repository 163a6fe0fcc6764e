package owners

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/need"
	"github.com/candor-init/candor/internal/testkit/servers"
)

func TestPostgresBesideAnotherProgramRecoversFromAKilledPostmaster(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"directly", "behind su"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servers.Postgres(t)
			command, settings := s.Args, "user: postgres"
			if name == "behind su" {
				command, settings = []string{"su", "postgres", "-c", strings.Join(s.Args, " ")}, "preset: postgres, db-address: '"+s.Address+"'"
			}
			c := besideAnother(t, command, settings+", restart: on-failure, max-restarts: 1, backoff: 1ms, leftover-timeout: 1s")
			c.Until("Postgres serving", s.Serving)
			// A backend that computes does not notice that the postmaster has gone, and keeps the shared memory.
			var query sync.WaitGroup
			defer query.Wait()
			defer c.SignalIfRunning(syscall.SIGKILL)
			query.Go(func() { _, _ = servers.SQL(t, s, "do $$ begin raise log 'now '' busy'; loop end loop; end $$") })
			c.Await("LOG:  now ' busy")
			lock, err := os.ReadFile(s.Dir + "/postmaster.pid")
			require.NoError(t, err)
			postmaster, err := strconv.Atoi(strings.Fields(string(lock))[0])
			require.NoError(t, err)
			c.Kill("KILL", postmaster)
			awaitCount(c, "ready to accept connections", 2)
			c.Stop()
			c.RequireEnding(0, "stopped")
		})
	}
}

// daemon starts a program whose command leaves this script running in a session of its own. $1 is its pid file.
func daemon(t *testing.T, script, settings string) *container.Container {
	pidFile := container.Dir(t) + "/pid"
	return besideAnother(t, []string{"setsid", "-f", "sh", "-c", script, "sh", pidFile}, "pid-file: "+pidFile+", "+settings)
}

// afterTheCommand makes a daemon wait until candor has adopted it.
const afterTheCommand = `until grep -q '^PPid:.1$' /proc/$$/status; do sleep .01; done; sleep .1; `

func TestADaemonBesideAnotherProgramFailsBeforeItWritesItsPIDFile(t *testing.T) {
	t.Parallel()
	c := daemon(t, afterTheCommand+"exit 3", "")
	c.RequireEnding(3, "failed")
	require.NotContains(t, c.Output(), "the pid file names none of them", "there was nothing left to wait for")
}

func TestADaemonBesideAnotherProgramIsStoppedBeforeItWritesItsPIDFile(t *testing.T) {
	t.Parallel()
	c := daemon(t, afterTheCommand+"exec db 1 3", "leftover-timeout: 10ms")
	c.AwaitDB()
	c.Stop()
	require.Contains(t, c.Output(), "flushed")
	require.NotContains(t, c.Output(), "KILL")
}

func TestADaemonBesideAnotherProgramMayBeSlowToWriteItsPIDFile(t *testing.T) {
	t.Parallel()
	goOn := container.Dir(t) + "/go"
	c := daemon(t, await(goOn)+`; echo $$ >"$1"; exec db 0 0`, "")
	c.Await("the pid file names none of them") // after 30 s
	output, code := c.Exec("candor", "probe", "live")
	require.Zero(t, code, output)
	require.NoError(t, os.WriteFile(goOn, nil, 0o644))
	c.AwaitDB()
	c.Await("the pid file names pid")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Output(), "flushed")
}

func TestADaemonBesideAnotherProgramIsHeldBeforeItWritesItsPIDFile(t *testing.T) {
	t.Parallel()
	c := daemon(t, afterTheCommand+"exec db 0 0", "")
	c.AwaitDB()
	output, code := c.Exec("candor", "hold")
	require.Zero(t, code, output)
	require.Zero(t, count(t, c, "db 0 0"))
	output, code = c.Exec("candor", "resume")
	require.Zero(t, code, output)
	awaitCount(c, "up ", 2)
	require.Equal(t, 1, count(t, c, "db 0 0"))
	require.Equal(t, 1, count(t, c, "sleep 999"))
}

func TestASingleProgramIsNotMarked(t *testing.T) {
	t.Parallel()
	const show = "grep locks /proc/self/limits"
	c := container.Script(t, "sleep .2; "+show, "--live", "exec:true", "--check-interval", "10ms")
	plain := container.Start(t, container.Spec{Args: []string{"sh", "-c", show}})
	require.Zero(t, c.Wait()+plain.Wait())
	require.Equal(t, plain.Output(), c.Output())
}

func TestADaemonThatLostItsMarkIsHeldToo(t *testing.T) {
	t.Parallel()
	need.Root(t)
	script := write(t, "#!/bin/sh\n"+afterTheCommand+"exec db 0 0")
	c := besideAnother(t, []string{"su", "-s", "/bin/sh", "-c", "PATH=" + container.Bin("") + ":$PATH setsid -f " + script, "nobody"}, "pid-file: /never")
	c.AwaitDB()
	output, code := c.Exec("candor", "hold")
	require.Zero(t, code, output)
	require.Zero(t, count(t, c, "db 0 0"))
}
