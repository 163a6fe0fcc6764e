package states

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestAHoldOrRestartTellsOfAStopThatFailed(t *testing.T) {
	t.Parallel()
	for verb, state := range map[string]model.State{"hold": model.Held, "restart": model.Running} {
		c := container.Candor(t, "--", "db", "0", "3")
		c.AwaitDB()
		output, code := c.Exec("candor", verb)
		require.Equal(t, 1, code)
		require.Contains(t, output, "failed: db exited with code 3")
		awaitState(c, "db", state)
	}
}

func TestARestartIsRefusedWhileADependencyIsDown(t *testing.T) {
	t.Parallel()
	c := fromYAML(t, `programs:
  agent: {command: [sleep, "999"], restart: never}
  db: {command: [db, "0", "0"], main: true, after: [agent]}`)
	pid := c.AwaitDB()
	c.Kill("KILL", program(c, "agent").PID)
	awaitState(c, "agent", model.Exited)
	output, code := c.Exec("candor", "restart")
	require.Equal(t, 1, code)
	require.Contains(t, output, "candor resume agent")
	require.Equal(t, pid, program(c, "db").PID)
	c.Stop()
	c.RequireEnding(0, "stopped")
}
