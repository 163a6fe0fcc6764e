//go:build servers

// Package wrappers tests, as PID 1, that candor follows a server behind the scripts and managers that images put in front of it.
package wrappers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

func sideBySide(t *testing.T, tests map[string]func(t *testing.T)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// watched is a container whose port the test asks.
type watched struct {
	*container.Container
	t      *testing.T
	listen string
}

// watch starts `candor FLAGS -- COMMAND`, in a container that is otherwise as the spec says. The spec's Args go before candor.
func watch(t *testing.T, spec container.Spec, flags []string, command ...string) watched {
	t.Helper()
	listen := container.Address()
	spec.Args = slices.Concat(spec.Args, []string{"candor", "--listen", listen, "--check-interval", "200ms", "--check-timeout", "1h", "--log-level", "debug"}, flags, []string{"--"}, command)
	return watched{container.Start(t, spec), t, listen}
}

// on is the spec of a container that a server runs in.
func on(s *servers.Server, env ...string) container.Spec {
	return container.Spec{Network: s.Network, Env: env}
}

// script runs a bash script with these flags.
func script(t *testing.T, text string, flags ...string) watched {
	t.Helper()
	return watch(t, container.Spec{}, flags, "bash", "-c", text)
}

// behind runs a real server behind a bash script, in which "$@" starts it, and waits until candor follows it and it is ready.
func behind(t *testing.T, s *servers.Server, text string, flags ...string) watched {
	t.Helper()
	c := watch(t, on(s), append(s.Flags(), flags...), slices.Concat([]string{"bash", "-c", text, "bash"}, s.Args)...)
	c.awaitReady()
	return c
}

func (c watched) awaitReady() {
	c.t.Helper()
	c.AwaitRoute(c.listen, "/readyz", 200)
	c.server()
}

// server waits until candor takes a server that exists, and no wrapper, for the server.
func (c watched) server() (pid int) {
	c.t.Helper()
	c.Until("/status showing a server's pid", func() bool {
		pid = c.ServerPID(c.listen)
		return slices.Contains([]string{"postgres", "mariadbd", "mysqld", "mongod", "redis-server", "valkey-server", "db", "quick", "java"}, c.Field(pid, "Name"))
	})
	return pid
}

func (c watched) awaitCounted(program, reason string, times float64) {
	c.t.Helper()
	c.AwaitMetric(c.listen, fmt.Sprintf("candor_exits_total{program=%q,reason=%q}", program, reason), times)
	c.AwaitMetric(c.listen, fmt.Sprintf(`candor_restarts_total{program=%q,scope="process"}`, program), times)
}

// awaitKillCounted waits until candor has counted one kill of a wrapper's child, and its restart.
// On an old kernel the reason depends on whether candor read the zombie before the wrapper reaped it.
func (c watched) awaitKillCounted(program string) {
	c.t.Helper()
	exits := func(reason string) float64 {
		return c.Metrics(c.listen)[fmt.Sprintf("candor_exits_total{program=%q,reason=%q}", program, reason)]
	}
	c.Until("the kill being counted", func() bool { return exits("signaled")+exits("failed") > 0 })
	if container.OldKernel() && exits("signaled") == 0 {
		c.awaitCounted(program, "failed", 1)
	} else {
		c.awaitCounted(program, "signaled", 1)
	}
}

// stopAfter runs shell commands in the container as a preStop hook, and sends TERM the instant that they are done.
func (c watched) stopAfter(hook string) {
	c.t.Helper()
	output, code := c.Exec("sh", "-ec", hook+"\nkill 1")
	// The container's end may kill the sender before it has exited.
	require.Contains(c.t, []int{0, -1, 137}, code, output)
}

// underKubernetes is the variable by which candor knows that a hook may come before a stop.
const underKubernetes = "KUBERNETES_SERVICE_HOST=127.0.0.1"

// quoted is a command line for a shell.
func quoted(args []string) string { return "'" + strings.Join(args, "' '") + "'" }

// redis runs a command that has to succeed.
func redis(t *testing.T, s *servers.Server, words ...string) {
	t.Helper()
	reply, err := servers.RedisCommand(t, s, words...)
	require.NoError(t, err)
	require.Equal(t, "OK", reply)
}

// connectIdleClient does so if the server is one that an idle client can hold up.
func connectIdleClient(t *testing.T, s *servers.Server) {
	t.Helper()
	if s.Preset == "postgres" {
		servers.ConnectIdleClient(t, s)
	}
}
