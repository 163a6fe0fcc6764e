// Package wrappers tests, as PID 1, that candor follows a server behind the scripts and managers that images put in front of it.
package wrappers

import (
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/servers"
)

func TestMain(m *testing.M) { container.Main(m) }

// sideBySide runs subtests all at once. They mostly wait, so the limit on parallel tests would only add the waits up.
func sideBySide(t *testing.T, tests map[string]func(t *testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

// watched is a container whose port the test asks.
type watched struct {
	*container.Container
	t      *testing.T
	listen string
}

// watch starts `candor FLAGS -- COMMAND`. The level debug has candor say which process it takes for the server.
func watch(t *testing.T, env, flags []string, command ...string) watched {
	t.Helper()
	listen := container.Address(t)
	args := slices.Concat([]string{"candor", "--listen", listen, "--check-interval", "200ms", "--check-timeout", "1m", "--log-level", "debug"}, flags, []string{"--"}, command)
	return watched{container.Start(t, container.Spec{Args: args, Env: env}), t, listen}
}

// script runs a bash script with these flags.
func script(t *testing.T, text string, flags ...string) watched {
	t.Helper()
	return watch(t, nil, flags, "bash", "-c", text)
}

// behind runs a real server behind a bash script, in which "$@" starts it, and waits until candor follows it and it is ready.
func behind(t *testing.T, s *servers.Server, text string, flags ...string) watched {
	t.Helper()
	c := watch(t, nil, append(s.Flags(), flags...), slices.Concat([]string{"bash", "-c", text, "bash"}, s.Args)...)
	c.awaitReady()
	return c
}

func (c watched) awaitReady() {
	c.t.Helper()
	c.AwaitRoute(c.listen, "/readyz", 200)
	c.Await("the server of ")
}

// pidOf waits for a process of that name, and returns the oldest.
func (c watched) pidOf(pattern string) (pid int) {
	c.t.Helper()
	c.Until("a process like "+pattern, func() bool {
		output, _ := c.Exec("pgrep", "-o", "-f", pattern)
		pid, _ = strconv.Atoi(strings.TrimSpace(output))
		return pid != 0
	})
	return pid
}

// server returns the process that candor last took for the server, and checks that it is no wrapper.
// It waits for one that exists, because a daemon can be ready while candor's last word is still of its launcher.
func (c watched) server() (pid int) {
	c.t.Helper()
	c.Await("the server of ")
	var name string
	c.Until("candor following a process that exists", func() bool {
		output := c.Output()
		_, err := fmt.Sscanf(output[strings.LastIndex(output, " is pid "):], " is pid %d\n", &pid)
		require.NoError(c.t, err)
		var code int
		name, code = c.Exec("cat", fmt.Sprintf("/proc/%d/comm", pid))
		return code == 0
	})
	require.Contains(c.t, []string{"postgres", "mariadbd", "redis-server", "db", "java"}, strings.TrimSpace(name))
	return pid
}

func (c watched) awaitCounted(program, reason string, times float64) {
	c.t.Helper()
	c.AwaitMetric(c.listen, fmt.Sprintf("candor_exits_total{program=%q,reason=%q}", program, reason), times)
	c.AwaitMetric(c.listen, fmt.Sprintf(`candor_restarts_total{program=%q,scope="process"}`, program), times)
}

// requireCrash allows for a kernel that does not tell how another's child ended.
func (c watched) requireCrash(code int) {
	c.t.Helper()
	if !keepsStatuses() {
		require.NotZero(c.t, c.Wait())
		return
	}
	c.RequireEnding(code, "signaled")
}

// crashReason is the reason that a killed server is counted under.
func crashReason() string {
	if keepsStatuses() {
		return "signaled"
	}
	return "failed"
}

func keepsStatuses() bool {
	var major, minor int
	_, _ = fmt.Sscanf(read("/proc/sys/kernel/osrelease"), "%d.%d", &major, &minor)
	return major > 6 || major == 6 && minor >= 15
}

// connectIdleClient keeps Postgres from ever finishing the smart shutdown that a TERM begins.
func connectIdleClient(t *testing.T, s *servers.Server) {
	t.Helper()
	if s.Preset != "postgres" {
		return
	}
	conn, err := net.Dial("tcp", s.Address)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	_, err = io.WriteString(conn, "\x00\x00\x00\x17\x00\x03\x00\x00user\x00postgres\x00\x00")
	require.NoError(t, err)
	_, err = conn.Read(make([]byte, 1))
	require.NoError(t, err)
}

func read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}
