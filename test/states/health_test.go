package states

import (
	"testing"

	"github.com/candor-init/candor/internal/testkit/container"
)

func TestALivenessKillDoesNotLinger(t *testing.T) {
	t.Parallel()
	live, address := newFile(t).create(), container.Address(t)
	c := container.Candor(t, "--live", live.check(), "--check-interval", "20ms", "--listen", address, "--linger", "1h", "--", "db", "0", "0")
	c.AwaitDB()
	c.AwaitRoute(address, "/readyz", 200)
	live.remove()
	c.AwaitRoute(address, "/livez", 503)
	c.Stop()
	c.RequireEnding(69, "unhealthy")
}

func TestAFailureDuringARequestedStopDoesNotLinger(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--listen", container.Address(t), "--linger", "1h", "--", "db", "0", "3")
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(3, "failed")
}
