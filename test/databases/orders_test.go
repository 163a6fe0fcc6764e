//go:build servers

package databases

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// order runs a subcommand in the container, and checks its exit code and that it says text.
func (c watched) order(line string, wantCode int, text string) {
	c.t.Helper()
	output, code := c.Exec(strings.Fields("candor " + line)...)
	require.Equal(c.t, wantCode, code, output)
	require.Contains(c.t, output, text)
}

func (c watched) requireHeld() {
	c.t.Helper()
	c.awaitText("/readyz", "held")
	c.requireAliveButUnready()
}

func TestHoldResumeAndRestartPostgres(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	v := volume{t, s.Dir, container.Dir(t)}
	c := watchServer(t, s, v.flags("--pid-file", s.Dir+"/postmaster.pid")...)
	c.await("/readyz", passing)

	c.order("hold", 0, "postgres: held")
	require.True(t, s.Clean(""))
	c.requireHeld()
	v.requireLocked()
	c.order("hold", 0, "postgres: held")
	c.order("signal HUP", 1, "is not running")
	c.order("history --json", 0, `"stopped"`)

	c.order("resume", 0, "postgres: started")
	c.await("/readyz", passing)
	first := c.PIDOf("postgres")
	c.order("resume postgres", 0, "postgres: started")
	c.order("signal HUP", 0, "sent SIGHUP")
	c.Await("reloading configuration files")
	require.Equal(t, first, c.PIDOf("postgres"))

	c.order("restart", 0, "postgres: restarted")
	c.await("/readyz", passing)
	require.NotEqual(t, first, c.PIDOf("postgres"))
	c.AwaitMetric(c.listen, `candor_exits_total{program="postgres",reason="stopped"}`, 2)
	c.AwaitMetric(c.listen, `candor_restarts_total{program="postgres",scope="process"}`, 2)

	c.order("hold", 0, "postgres: held")
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestAnOrderedSignalIsNoStopRequest(t *testing.T) {
	t.Parallel()
	c := watchScript(t, "exec db 0 143")
	c.AwaitDB()
	c.order("hold nobody", 1, `no program "nobody"`)
	c.order("signal LOUD", 125, "LOUD")
	c.Exec("candor", "signal", "TERM")
	c.RequireEnding(143, "failed")
	require.Contains(t, c.Verdict(), "not a stop request")
}

func TestAHoldWhoseStopFailsKeepsTheContainer(t *testing.T) {
	t.Parallel()
	c := watchScript(t, "exec db 0 7")
	c.AwaitDB()
	c.order("hold", 1, "exited with code 7")
	c.requireHeld()
	c.order("history --json", 0, `"failed"`)
}

func TestAHoldFileKeepsACrashLoopUpForRepair(t *testing.T) {
	t.Parallel()
	dir := container.Dir(t)
	start := func() watched {
		return watchScript(t, "[ -e "+dir+"/repaired ] || exit 4; exec db 0 0", "--hold-file", dir+"/hold", "--start-timeout", "1h")
	}
	start().RequireEnding(4, "failed")

	container.Write(t, dir+"/hold", "")
	c := start()
	c.requireHeld()
	c.Stop()
	c.RequireEnding(0, "stopped")

	c = start()
	c.requireHeld()
	c.order("resume", 1, "remove it to start")
	c.Exec("touch", dir+"/repaired")
	require.NoError(t, os.Remove(dir+"/hold"))
	c.AwaitDB()
	c.await("/readyz", passing)

	container.Write(t, dir+"/hold", "")
	c.order("restart", 1, "remove it to start")
	c.requireHeld()
}

func TestAHeldContainerLocksItsDataDirectoryOnlyOnceReleased(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	container.Write(t, v.dir+".hold", "")
	c := v.start("", fillAndServe, "--hold-file", v.dir+".hold")
	c.requireHeld()
	v.another().start("", "echo ran").requireQuietRun()
	require.NoError(t, os.Remove(v.dir+".hold"))
	c.AwaitDB()
	v.requireLocked()
}
