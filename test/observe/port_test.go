package observe

import (
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

var routes = []string{"/livez", "/readyz", "/startupz", "/status", "/metrics"}

func (w watched) send(request string) net.Conn {
	w.t.Helper()
	conn := w.Dial(w.address)
	_, err := io.WriteString(conn, request)
	require.NoError(w.t, err)
	return conn
}

// exchange returns all that candor says until it hangs up.
func (w watched) exchange(request string) string {
	w.t.Helper()
	reply, err := io.ReadAll(w.send(request))
	require.NotErrorIs(w.t, err, os.ErrDeadlineExceeded)
	return string(reply)
}

func TestThePortIsReadOnly(t *testing.T) {
	t.Parallel()
	w := watch(t, server)
	w.awaitState(model.Running)
	for _, route := range routes {
		for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			require.Contains(t, w.exchange(method+" "+route+" HTTP/1.0\r\n\r\n"), " 405 ")
		}
		require.Contains(t, w.exchange("HEAD "+route+" HTTP/1.0\r\n\r\n"), " 200 ")
	}
	for _, route := range []string{"/", "/hold", "/debug/pprof/", "/debug/vars"} {
		w.route(route, 404)
	}
}

func TestThePortIsBounded(t *testing.T) {
	t.Parallel()
	w := watch(t, server)
	w.AwaitDB()
	require.Contains(t, w.exchange("GET /livez HTTP/1.0\r\nX: "+strings.Repeat("x", 16<<10)+"\r\n\r\n"), " 431 ")
	require.Contains(t, w.exchange("not HTTP\r\n\r\n"), " 400 ")
	require.NotContains(t, w.exchange("GET /livez HTTP/1.0\r\nX: never finished"), " 200 ")

	for range 400 { // clients that keep their connections, as a leaky monitor does
		_, err := w.send("GET /livez HTTP/1.1\r\nHost: db\r\n\r\n").Read(make([]byte, 1))
		require.NoError(t, err)
	}
	descriptors, err := os.ReadDir("/proc/" + strconv.Itoa(w.PID()) + "/fd")
	require.NoError(t, err)
	require.Less(t, len(descriptors), 128+32)
	w.requireProbes(model.Running, 200, 200, 200)
	w.Stop()
	w.RequireEnding(0, "stopped")
}

func TestNothingShowsASecret(t *testing.T) {
	t.Parallel()
	dir, closed := container.Dir(t), container.Address()
	w := watchAfter(t, "export PASSWORD=hunter2", "echo up $$; exec sleep 999 # hunter2",
		"--state-dir", dir, "--log-level=debug", "--restart=always", "--backoff=1ms", "--pre-stop", "true hunter2",
		"--ready", "http://user:hunter2@"+closed+"/health?token=hunter2", "--ready", "redis://:hunter2@"+closed,
		"--ready", "exec:TOKEN=hunter2 echo hunter2; false", "--live", "exec:no-such-client --password hunter2")
	w.Kill("KILL", w.AwaitDB())
	w.metric(restarts("process"), 1)
	w.Until("a result of each check", func() bool { return !strings.Contains(w.Ask("status"), "waiting") })
	var shown strings.Builder
	for _, route := range routes {
		_, body := w.Get(w.address, route)
		shown.WriteString(body)
	}
	for _, subcommand := range []string{"status", "why", "history"} {
		shown.WriteString(w.Ask(subcommand) + w.Ask(subcommand, "--json"))
	}
	w.Stop()
	shown.WriteString(w.Output() + read(t, dir, "state.json"))
	require.Contains(t, shown.String(), closed+"/health")
	require.NotContains(t, shown.String(), "hunter2")
}

func TestAPortInUseStartsNothing(t *testing.T) {
	t.Parallel()
	address, dir, network := container.Address(), container.Dir(t), container.NewNetwork(t)
	network.Listen(address)
	c := container.Start(t, container.Spec{Network: network, Args: container.ScriptArgs("echo it ran", "--listen", address, "--state-dir", dir)})
	require.Equal(t, 125, c.Wait())
	require.Regexp(t, "address already in use.*--listen", c.Output())
	require.NotContains(t, c.Output(), "it ran")
	require.Empty(t, endings(t, dir))
}
