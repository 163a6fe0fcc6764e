package states

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/testkit/container"
)

func TestANestedExitMatchesItsOwnCodeOnly(t *testing.T) {
	t.Parallel()
	for list, starts := range map[string]int{"0": 1, "3": 2} {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			c := nested(t, "sh -c 'echo it runs; exit 3'", "--restart-on", list, "--max-restarts", "1", "--backoff", "1ms")
			c.RequireEnding(3, "failed")
			require.Equal(t, starts, strings.Count(c.Output(), "it runs\n"))
		})
	}
}

func TestTheOuterStartTimeoutDoesNotRunInANestedHold(t *testing.T) {
	t.Parallel()
	ready := newFile(t)
	c := nested(t, "db 0 0", "--ready", ready.check(), "--start-timeout", timeout.String())
	c.AwaitDB()
	ask(t, c, "hold")
	time.Sleep(timeout + time.Second)
	ask(t, c, "resume")
	ready.create()
	c.Await("is ready after")
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestTheDataMayBeReplacedInANestedHold(t *testing.T) {
	t.Parallel()
	data := container.Dir(t)
	fill := func() {
		require.NoError(t, errors.Join(os.MkdirAll(data, 0o755), os.WriteFile(data+"/table", nil, 0o644)))
	}
	fill()
	attempts := newFile(t)
	c := nested(t, "db 0 0", "--data-dir", data, "--on-data-loss", "exit", "--check-interval", "20ms", "--ready", "exec:sh -c 'echo >>"+attempts.path+"'")
	awaitChecks := func() {
		enough := len(attempts.read()) + 10
		c.Until("more checks", func() bool { return len(attempts.read()) >= enough })
	}
	c.AwaitDB()
	c.Await("is ready after")
	awaitChecks()
	ask(t, c, "hold")
	awaitState(c, "db", status.Held)
	require.NoError(t, os.Rename(data, container.Dir(t)+"/old"))
	awaitChecks()
	fill()
	ask(t, c, "resume")
	awaitCount(c, "is ready after", 2)
	awaitChecks()
	require.NotContains(t, c.Output(), "lost its data")

	require.NoError(t, os.RemoveAll(data))
	c.RequireEnding(74, "data-dir")
}

func TestTheOuterPreStopRunsBeforeANestedHoldAndNotDuringIt(t *testing.T) {
	t.Parallel()
	c := nested(t, "db 0 0", "--pre-stop", "echo draining")
	awaitState(c, "db", status.Running)
	c.AwaitDB()
	ask(t, c, "restart")
	awaitCount(c, "up ", 2)
	awaitState(c, "db", status.Running)
	ask(t, c, "hold")
	awaitState(c, "db", status.Held)
	ask(t, c, "hold")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Equal(t, 2, strings.Count(c.Output(), "pre-stop: draining"))
}

func TestANestedHoldTellsOfAStopThatFailed(t *testing.T) {
	t.Parallel()
	c := nested(t, "db 0 3")
	c.AwaitDB()
	output, code := c.Exec("candor", "hold")
	require.Equal(t, 1, code)
	require.Contains(t, output, "exited with code 3")
}
