//go:build servers

package checks

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestAnIdlePostgresIsSparedConnectionsAndStillWatched(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	s.Args = append(s.Args, "-c", "log_connections=on", "-c", "autovacuum=off")
	c := start(t, s, withoutPtrace, presetOnly(s, "--listen", ":9770", "--check-interval", "50ms", "--check-timeout", "1h", "--live", clockOf(s)))
	c.AwaitRoute(candorsPort, "/readyz", 200)
	connections := func() int { return strings.Count(c.OutputSoFar(), "connection received") }
	c.Until("50 intervals with a connection in some, and in under half", func() bool {
		before := connections()
		awaitIntervals(c, s)
		return connections() > before && connections() < before+25
	})
	cutShort, err := servers.SQL(t, s, "select sum(sessions_abandoned + sessions_fatal + sessions_killed + xact_rollback) from pg_stat_database")
	require.NoError(t, err)
	require.Equal(t, "0", cutShort)

	// A smart shutdown changes nothing but the postmaster's mind.
	servers.ConnectIdleClient(t, s)
	postmaster, _, _ := strings.Cut(container.Read(s.Dir+"/postmaster.pid"), "\n")
	c.Exec("kill", "-TERM", postmaster)
	c.AwaitBody(candorsPort, "/readyz", "shutting down")
}

func TestAnIdlePostgresThatFreezesIsNoAnswer(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	s.Args = append([]string{"sh", "-c", `"$@"; exit`, "sh"}, s.Args...) // so that only the check can tell
	c := start(t, s, presetOnly(s, "--listen", ":9770", "--check-interval", "50ms", "--check-timeout", "1s", "--server", "none"))
	c.AwaitRoute(candorsPort, "/readyz", 200)
	postmaster, _, _ := strings.Cut(container.Read(s.Dir+"/postmaster.pid"), "\n")
	c.Exec("kill", "-STOP", postmaster)
	c.AwaitBody(candorsPort, "/livez", "timed out")
	c.Exec("kill", "-CONT", postmaster)
	c.AwaitRoute(candorsPort, "/readyz", 200)
}
