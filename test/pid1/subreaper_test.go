package pid1

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// belowAShell runs candor as the child of a PID 1 that has another child, in the
// same process group. At the end that one is sent USR1, and tells what it died of.
func belowAShell(t *testing.T, text string, flags ...string) (c *container.Container, candor int) {
	const shell = `sleep 999 & bystander=$!; "$@" & echo candor $!; wait $!; code=$?
kill -USR1 $bystander; wait $bystander 2>/dev/null; echo bystander $?; exit $code`
	c = container.Start(t, container.Spec{Args: append([]string{"sh", "-c", shell, "sh"}, container.ScriptArgs(text, flags...)...)})
	return c, awaitNumber(c, "candor")
}

func TestASubreaperAdoptsOrphansAndStopsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	for _, flag := range []string{"--signal-group=false", "--signal-group"} {
		c, candor := belowAShell(t, "(setsid db 0.3 0 &); exec sleep 999", flag)
		db := c.AwaitDB()
		c.Until("the adoption", func() bool { return c.Field(db, "PPid") == strconv.Itoa(candor) })
		c.Kill("TERM", candor)
		c.RequireEnding(0, "stopped")
		require.Regexp(t, `(?s)flushed.*candor: stopped.*bystander 138`, c.Output())
	}
}

func TestASubreaperKillsOnlyItsOwn(t *testing.T) {
	t.Parallel()
	c, candor := belowAShell(t, "(setsid db 999 0 &); exec db 999 0", "--stop-timeout", "300ms")
	c.AwaitCount("up ", 2)
	c.Kill("TERM", candor)
	c.RequireEnding(137, "stop-timeout")
	require.Contains(t, c.Output(), "bystander 138")
}

func TestPID1NeitherSignalsNorAwaitsAnExecSession(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "db 0.5 0; :")
	c.AwaitDB()
	session := make(chan string)
	go func() {
		output, _ := c.Exec("sh", "-c", "trap 'echo got TERM' TERM; echo entered >/proc/1/fd/1; while :; do sleep 0.02; done")
		session <- output
	}()
	c.Await("entered")
	requireFlushed(t, c)
	require.NotContains(t, <-session, "got TERM")
}
