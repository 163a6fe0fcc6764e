package states

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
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

func TestTheDataMayBeReplacedInANestedHold(t *testing.T) {
	t.Parallel()
	data := container.Dir(t)
	fill := func() {
		require.NoError(t, errors.Join(os.MkdirAll(data, 0o755), os.WriteFile(data+"/table", nil, 0o644)))
	}
	fill()
	attempts := container.File(t, "")
	c := nested(t, "db 0 0", "--data-dir", data, "--on-data-loss", "exit", "--check-interval", "20ms", "--check-timeout", "1h", "--ready", "exec:sh -c 'echo >>"+attempts+"'")
	awaitChecks := func() {
		enough := len(container.Read(attempts)) + 10
		c.Until("more checks", func() bool { return len(container.Read(attempts)) >= enough })
	}
	c.AwaitDB()
	c.AwaitReady()
	awaitChecks()
	c.Ask("hold")
	awaitState(c, "db", model.Held)
	require.NoError(t, os.Rename(data, container.Dir(t)+"/old"))
	awaitChecks()
	fill()
	c.Ask("resume")
	c.AwaitCount("up ", 2)
	c.AwaitReady()
	awaitChecks()
	require.Equal(t, model.Running, program(c, "db").State)

	require.NoError(t, os.RemoveAll(data))
	c.RequireEnding(74, "data-dir")
}

func TestTheOuterPreStopRunsBeforeANestedHoldAndNotDuringIt(t *testing.T) {
	t.Parallel()
	c := nested(t, "db 0 0", "--pre-stop", "echo draining", "--pre-stop-timeout", "1h")
	awaitState(c, "db", model.Running)
	c.AwaitDB()
	c.Ask("restart")
	c.AwaitCount("up ", 2)
	awaitState(c, "db", model.Running)
	c.Ask("hold")
	awaitState(c, "db", model.Held)
	c.Ask("hold")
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
