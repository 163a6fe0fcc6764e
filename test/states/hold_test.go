package states

import (
	"bufio"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/servers"
)

func TestARequestReachesTheStopOfAHold(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := container.Candor(t, slices.Concat([]string{"--user", s.User, "--"}, s.Args)...)
	c.Until("Postgres serving", s.Serving)
	idle, err := net.Dial("tcp", s.Address)
	require.NoError(t, err)
	defer idle.Close()
	_, err = io.WriteString(idle, "\x00\x00\x00\x17\x00\x03\x00\x00user\x00postgres\x00\x00")
	require.NoError(t, err)
	_, err = bufio.NewReader(idle).ReadString('Z') // ready for a query
	require.NoError(t, err)

	askAndLeave(t, c, "hold")
	c.Await("received smart shutdown request")
	c.Signal(syscall.SIGINT)
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Output(), "received fast shutdown request")
	require.True(t, s.Clean(c.Output()))
}

func TestAHoldOrRestartTellsOfAStopThatFailed(t *testing.T) {
	t.Parallel()
	for verb, state := range map[string]status.State{"hold": status.Held, "restart": status.Running} {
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
	awaitState(c, "agent", status.Exited)
	output, code := c.Exec("candor", "restart")
	require.Equal(t, 1, code)
	require.Contains(t, output, "candor resume agent")
	require.Equal(t, pid, program(c, "db").PID)
	c.Stop()
	c.RequireEnding(0, "stopped")
}
