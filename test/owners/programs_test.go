package owners

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// daemon starts a program whose command leaves this script running in a session of its own. $1 is its pid file.
func daemon(t *testing.T, script, settings string) *container.Container {
	pidFile := container.Dir(t) + "/pid"
	return container.Start(t, besideAnother(t, []string{"setsid", "-f", "sh", "-c", script, "sh", pidFile}, "pid-file: "+pidFile+", "+settings))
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
	gate := container.NewGate(t)
	c := daemon(t, afterTheCommand+"echo adopted; "+gate.Wait()+`; echo $$ >"$1"; exec db 0 0`, "")
	c.Await("adopted")
	c.Ask("probe", "live")
	gate.Open()
	c.AwaitDB()
	c.AwaitReady() // which it is once the pid file names it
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
	require.Zero(t, count(c, "db 0 0"))
	output, code = c.Exec("candor", "resume")
	require.Zero(t, code, output)
	c.AwaitCount("up ", 2)
	require.Equal(t, 1, count(c, "db 0 0"))
	require.Equal(t, 1, count(c, "sleep 999"))
}

func TestASingleProgramIsNotMarked(t *testing.T) {
	t.Parallel()
	const show = "grep locks /proc/self/limits"
	c := container.Script(t, "sleep .2; "+show, "--live", "exec:true", "--check-interval", "10ms")
	plain := container.Start(t, container.Spec{Args: []string{"sh", "-c", show}})
	require.Zero(t, c.Wait()+plain.Wait())
	require.Equal(t, plain.Output(), c.Output())
}
