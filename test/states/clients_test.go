package states

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

// The socket serves 32 clients at a time, and lets 128 wait for a command.
func TestClientsOfACommandDoNotKeepAProbeWaiting(t *testing.T) {
	t.Parallel()
	flushed := container.NewGate(t)
	c := container.Script(t, flushesUntil(flushed), "--name", "db")
	c.AwaitDB()
	const crowd = 45
	awaitClients := func(n int) {
		c.Until(fmt.Sprintf("%d clients", n), func() bool {
			// The listener and each connection that it has accepted carry its name.
			return strings.Count(container.Read(c.ProcPath(1, "net/unix")), "@candor/") == n+1
		})
	}
	for _, verb := range []string{"hold", "resume", "hold"} {
		pids, code := c.Exec("sh", "-c", fmt.Sprintf("for i in $(seq %d); do candor %s >/dev/null 2>&1 & echo $!; done", crowd, verb))
		require.Zero(t, code, pids)
		awaitClients(crowd)
		c.Ask("probe", "live")
		c.Exec("sh", "-c", "kill "+strings.Join(strings.Fields(pids), " "))
		awaitClients(0)
		c.Ask("probe", "live")
	}
	flushed.Open()
	awaitState(c, "db", model.Held)
	c.Ask("resume")
	c.AwaitCount("up ", 2)
}
