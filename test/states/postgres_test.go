//go:build servers

package states

import (
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestARequestReachesTheStopOfAHold(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := container.Start(t, container.Spec{Network: s.Network, Args: slices.Concat([]string{"candor", "--preset", "none", "--user", s.User, "--"}, s.Args)})
	c.Until("Postgres serving", s.Serving)
	servers.ConnectIdleClient(t, s)

	output, code := c.Exec("sh", "-c", "candor hold >/dev/null 2>&1 &")
	require.Zero(t, code, output)
	c.Await("received smart shutdown request")
	c.Signal(syscall.SIGINT)
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Output(), "received fast shutdown request")
	require.True(t, s.Clean(c.Output()))
}
