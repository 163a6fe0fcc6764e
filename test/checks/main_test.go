//go:build servers

// Package checks holds the checks to real servers: they must do no harm, go to the right address, and tell the truth.
package checks

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/probes"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

// unchecked runs a server with none of candor's checks, so that the test's are the only ones.
func unchecked(t *testing.T, s *servers.Server) *container.Container {
	t.Helper()
	c := s.Start(t, "--ready", "none", "--live", "none")
	c.Until("the server serving", s.Serving)
	return c
}

// check runs one of candor's checks on a server. The URL lacks only the address.
func check(t *testing.T, s *servers.Server, url string) probes.Result {
	t.Helper()
	parsed, err := probes.Parse(url + s.Address)
	require.NoError(t, err)
	return runWithin(t, container.Patience, s, parsed)
}

func runWithin(t *testing.T, timeout time.Duration, s *servers.Server, check probes.Check) (result probes.Result) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	require.NoError(t, s.Network.Enter(func() error {
		result = check.Run(ctx)
		return nil
	}))
	return result
}

// watched is a server under candor with its preset and an open port.
type watched struct {
	*container.Container
	t      *testing.T
	listen string
}

// watch makes a single attempt with no answer fail liveness.
func watch(t *testing.T, s *servers.Server, env []string) watched {
	t.Helper()
	listen := container.Address()
	args := slices.Concat([]string{"candor", "--listen", listen, "--check-interval", "20ms", "--check-timeout", "1h", "--check-failures", "1"},
		s.Flags(), []string{"--"}, s.Args)
	return watched{container.Start(t, container.Spec{Args: args, Env: env, Network: s.Network}), t, listen}
}

func (w watched) awaitReady() {
	w.t.Helper()
	w.AwaitRoute(w.listen, "/readyz", 200)
}

// awaitFinding waits for a check to say something, and then requires the server to be live, and ready or not.
func (w watched) awaitFinding(text string, readyStatus int) {
	w.t.Helper()
	w.AwaitBody(w.listen, "/status", text)
	if readyStatus == 200 {
		w.awaitReady() // A first answer counts only once candor has seen that it is no temporary server's.
		_, now := w.Get(w.listen, "/status")
		require.Contains(w.t, now, text)
	}
	for route, want := range map[string]int{"/livez": 200, "/readyz": readyStatus} {
		got, body := w.Get(w.listen, route)
		require.Equal(w.t, want, got, "%s: %s", route, body)
	}
}

func appendTo(t *testing.T, path, text string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	require.NoError(t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	require.NoError(t, err)
}

// notUnderRace leaves out a slow test whose paths the others take too.
func notUnderRace(t *testing.T) {
	t.Helper()
	if container.Race() {
		t.Skip("slow, and shows the race detector nothing new")
	}
}

// clockOf is a check that counts the intervals, for a test of what must not happen in them.
func clockOf(s *servers.Server) string { return "exec:echo >>" + s.Beside("intervals") }

func awaitIntervals(c *container.Container, s *servers.Server) {
	enough := len(container.Read(s.Beside("intervals"))) + 50
	c.Until("50 intervals", func() bool { return len(container.Read(s.Beside("intervals"))) >= enough })
}
