package states

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestALivenessKillDoesNotLinger(t *testing.T) {
	t.Parallel()
	live, address := container.NewGate(t).Open(), container.Address()
	c := container.Candor(t, "--live", live.Check(), "--check-interval", "20ms", "--check-timeout", "1h", "--listen", address, "--linger", "1h", "--", "db", "0", "0")
	c.AwaitDB()
	c.AwaitRoute(address, "/readyz", 200)
	live.Close()
	c.AwaitRoute(address, "/livez", 503)
	c.Stop()
	c.RequireEnding(69, "unhealthy")
}

func TestAFailureDuringARequestedStopDoesNotLinger(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--listen", container.Address(), "--linger", "1h", "--", "db", "0", "3")
	c.AwaitDB()
	c.Stop()
	c.RequireEnding(3, "failed")
}

func TestAFrozenServerIsUnhealthyWithoutALiveCheck(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--on-unhealthy", "exit", "--check-interval", "50ms", "--", "db", "0", "0")
	c.Kill("STOP", c.AwaitDB())
	c.RequireEnding(69, "unhealthy")
	require.Contains(t, c.Output(), "flushed")
}

func TestAFrozenServerBehindAWrapperIsUnhealthyToo(t *testing.T) {
	t.Parallel()
	c := container.Candor(t, "--server", "db", "--on-unhealthy", "exit", "--check-interval", "50ms", "--", "sh", "-c", "db 0 0; :")
	c.Kill("STOP", c.AwaitDB())
	c.RequireEnding(69, "unhealthy")
	require.Contains(t, c.Output(), "flushed")
}

func TestALiveCheckThatCouldStopASlowStarterGetsAWarning(t *testing.T) {
	t.Parallel()
	const warning = "will stop it if it is slow to start"
	check := container.NewGate(t).Open().Check()
	c := container.Candor(t, "--live", check, "--on-unhealthy", "exit", "--", "true")
	c.Wait()
	require.Contains(t, c.Output(), warning)
	c = container.Candor(t, "--live", check, "--ready", check, "--on-unhealthy", "exit", "--", "true")
	c.Wait()
	require.NotContains(t, c.Output(), warning)
}
