package container

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// AwaitRoute waits until a route answers with that status, and returns the body.
func (c *Container) AwaitRoute(address, path string, want int) string {
	c.t.Helper()
	return c.awaitAnswer(address, path, strconv.Itoa(want), func(status int, _ string) bool { return status == want })
}

// AwaitBody waits until a route's body contains text.
func (c *Container) AwaitBody(address, path, text string) {
	c.t.Helper()
	c.awaitAnswer(address, path, strconv.Quote(text), func(status int, body string) bool { return status != 0 && strings.Contains(body, text) })
}

func (c *Container) awaitAnswer(address, path, want string, isWanted func(status int, body string) bool) (body string) {
	c.t.Helper()
	var status int
	if !c.comesTo(func() bool {
		status, body = c.Get(address, path)
		return isWanted(status, body)
	}) {
		c.giveUp(fmt.Sprintf("%s answering %s (last: %d %q)", path, want, status, body))
	}
	return body
}

// Metrics scrapes candor. The keys are series as written, like `candor_exits_total{program="db",reason="oom"}`.
func (c *Container) Metrics(address string) map[string]float64 {
	series := map[string]float64{}
	if status, body := c.Get(address, "/metrics"); status == http.StatusOK {
		for line := range strings.Lines(body) {
			if space := strings.LastIndexByte(line, ' '); line[0] != '#' && space > 0 {
				series[line[:space]], _ = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64)
			}
		}
	}
	return series
}

// AwaitMetric waits until a series has that value.
func (c *Container) AwaitMetric(address, series string, want float64) {
	c.t.Helper()
	var value float64
	var served bool
	if !c.comesTo(func() bool {
		value, served = c.Metrics(address)[series]
		return served && value == want
	}) {
		c.giveUp(fmt.Sprintf("%s = %g (last: %g, served: %t)", series, want, value, served))
	}
}

// ServerPID returns the process that /status shows for the first program: its server once candor follows one, or else its command.
func (c *Container) ServerPID(address string) int {
	var snapshot struct{ Programs [1]struct{ PID int } }
	_, body := c.Get(address, "/status")
	_ = json.Unmarshal([]byte(body), &snapshot)
	return snapshot.Programs[0].PID
}

// AwaitServer waits until candor follows that process as the server.
func (c *Container) AwaitServer(address string, pid int) {
	c.t.Helper()
	c.Until(fmt.Sprintf("/status showing pid %d", pid), func() bool { return c.ServerPID(address) == pid })
}

// Ask runs one of candor's subcommands in the container, and requires success.
func (c *Container) Ask(args ...string) string {
	c.t.Helper()
	output, code := c.Exec(append([]string{"candor"}, args...)...)
	require.Zero(c.t, code, "candor %v: %s", args, output)
	return output
}

// AwaitReady waits until `candor probe ready` passes, for which candor needs no port.
func (c *Container) AwaitReady() {
	c.t.Helper()
	var output string
	if !c.comesTo(func() bool {
		var code int
		output, code = c.Exec("candor", "probe", "ready")
		return code == 0
	}) {
		c.giveUp(fmt.Sprintf("candor probe ready passing (last: %q)", output))
	}
}

// RequireRecorded waits for the end, and checks the last ending that the history in the container's state directory has.
func (c *Container) RequireRecorded(stateDir, reason, cause string) {
	c.t.Helper()
	c.Wait()
	reader := Candor(c.t, "history", "--json", "--state-dir", stateDir)
	require.Zero(c.t, reader.Wait())
	var endings []struct{ Reason, Cause string }
	require.NoError(c.t, json.Unmarshal([]byte(reader.Output()), &endings))
	require.NotEmpty(c.t, endings)
	require.Equal(c.t, reason, endings[len(endings)-1].Reason)
	require.Equal(c.t, cause, endings[len(endings)-1].Cause)
}
