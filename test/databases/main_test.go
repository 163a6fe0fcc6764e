//go:build servers

// Package databases tests what candor knows of databases, as PID 1 and against real servers.
package databases

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

const (
	passing = http.StatusOK
	failing = http.StatusServiceUnavailable
)

// watched is a container whose routes the test asks.
type watched struct {
	*container.Container
	t      *testing.T
	listen string
}

// watch starts a container with routes, and with checks that are frequent and patient.
func watch(t *testing.T, start func(flags ...string) *container.Container, flags ...string) watched {
	t.Helper()
	listen := container.Address()
	return watched{start(append([]string{"--listen", listen, "--check-interval", "100ms", "--check-timeout", "1h"}, flags...)...), t, listen}
}

func watchServer(t *testing.T, s *servers.Server, flags ...string) watched {
	t.Helper()
	return watch(t, func(flags ...string) *container.Container { return s.Start(t, flags...) }, flags...)
}

func watchScript(t *testing.T, script string, flags ...string) watched {
	t.Helper()
	return watch(t, func(flags ...string) *container.Container { return container.Script(t, script, flags...) }, flags...)
}

func (c watched) await(path string, status int) string {
	c.t.Helper()
	return c.AwaitRoute(c.listen, path, status)
}

func (c watched) awaitText(path, text string) {
	c.t.Helper()
	c.AwaitBody(c.listen, path, text)
}

func (c watched) requireRoute(path string, want int) {
	c.t.Helper()
	status, body := c.Get(c.listen, path)
	require.Equal(c.t, want, status, "%s: %s", path, body)
}
