//go:build servers

package wrappers

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// By default candor's third check fails after 19 s at the earliest, so a pod's own probe can have it stopped sooner.
func TestAStopOfAServerThatDoesNotAnswer(t *testing.T) {
	t.Parallel()
	// start leaves the checks' interval and timeout at their defaults.
	start := func(t *testing.T, flags ...string) (watched, *servers.Server) {
		s, listen := servers.Redis(t), container.Address()
		s.Args = append(s.Args, "--enable-debug-command", "local")
		c := watched{s.Start(t, append(flags, "--listen", listen)...), t, listen}
		c.awaitReady()
		return c, s
	}
	sideBySide(t, map[string]func(*testing.T){
		"is unhealthy if it has been blocked": func(t *testing.T) {
			c, s := start(t)
			// Redis wakes at its TERM, and shuts down in good order.
			c.stopAfter(redisClient(s) + " debug sleep 3600 >/dev/null 2>&1 & sleep 17")
			c.RequireEnding(69, "unhealthy")
			require.True(t, clean(s, c.Container))
		},
		"is clean if a hook has closed its port": func(t *testing.T) {
			c, s := start(t)
			redis(t, s, "config", "set", "port", "0")
			c.AwaitBody(c.listen, "/status", "refused")
			c.Stop()
			requireCleanStop(c, s)
		},
		"is clean if that hook then takes as long": func(t *testing.T) {
			// Refusals still count towards --check-failures, which is not the subject here.
			c, s := start(t, "--check-failures", "1000")
			c.stopAfter(redisClient(s) + " config set port 0; sleep 17; ! " + redisClient(s) + " ping || exit 1")
			requireCleanStop(c, s)
		},
	})
}
