package states

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/testkit/container"
)

// The socket serves 32 clients at a time, and lets 128 wait for a command.
func TestClientsOfACommandDoNotKeepAProbeWaiting(t *testing.T) {
	t.Parallel()
	flushed := newFile(t)
	c := container.Script(t, flushesUntil(flushed), "--name", "db")
	c.AwaitDB()
	const crowd = 45
	awaitClients := func(n int) {
		c.Until(fmt.Sprintf("%d clients", n), func() bool {
			// The listener and each connection that it has accepted carry its name.
			output, _ := c.Exec("sh", "-c", `grep -c "@candor/$(stat -Lc %i /proc/self/ns/pid)/" /proc/net/unix`)
			return strings.TrimSpace(output) == strconv.Itoa(n+1)
		})
	}
	for _, verb := range []string{"hold", "resume", "hold"} {
		pids, code := c.Exec("sh", "-c", fmt.Sprintf("for i in $(seq %d); do candor %s >/dev/null 2>&1 & echo $!; done", crowd, verb))
		require.Zero(t, code, pids)
		awaitClients(crowd)
		ask(t, c, "probe", "live")
		c.Exec("sh", "-c", "kill "+strings.Join(strings.Fields(pids), " "))
		awaitClients(0)
		ask(t, c, "probe", "live")
	}
	flushed.create()
	awaitState(c, "db", status.Held)
	ask(t, c, "resume")
	awaitCount(c, "up ", 2)
}
