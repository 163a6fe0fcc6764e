// Package observe tests what candor tells the world, as PID 1: history, metrics, probes and subcommands.
package observe

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestMain(m *testing.M) { container.Main(m) }

const (
	persistent    = "candor_state_persistent"
	historyErrors = `candor_errors_total{component="history"}`
	server        = "exec db 0 0"
)

func exits(reason string) string {
	return fmt.Sprintf(`candor_exits_total{program="db",reason=%q}`, reason)
}

func restarts(scope string) string {
	return fmt.Sprintf(`candor_restarts_total{program="db",scope=%q}`, scope)
}

// watched is a container with an open port, whose program is named db.
type watched struct {
	*container.Container
	t       *testing.T
	address string
}

func watch(t *testing.T, script string, flags ...string) watched {
	t.Helper()
	return watchAfter(t, "", script, flags...)
}

func watchAfter(t *testing.T, setup, script string, flags ...string) watched {
	t.Helper()
	return watchIn(t, container.Spec{Setup: setup}, script, flags...)
}

// watchIn fills in the Args of a spec.
func watchIn(t *testing.T, spec container.Spec, script string, flags ...string) watched {
	t.Helper()
	address := container.Address()
	spec.Args = slices.Concat([]string{"candor", "--name", "db", "--listen", address, "--check-interval", "20ms", "--check-timeout", "1h"},
		flags, []string{"--", "sh", "-c", script})
	w := watched{container.Start(t, spec), t, address}
	w.route("/status", 200)
	return w
}

func (w watched) route(path string, want int) string {
	w.t.Helper()
	return w.AwaitRoute(w.address, path, want)
}

func (w watched) metric(series string, want float64) {
	w.t.Helper()
	w.AwaitMetric(w.address, series, want)
}

func (w watched) program() model.ProgramStatus {
	w.t.Helper()
	return decode[model.Status](w.t, w.route("/status", 200)).Programs[0]
}

func (w watched) awaitState(state model.State) {
	w.t.Helper()
	w.Until("the state "+string(state), func() bool { return w.program().State == state })
}

// requireProbes checks the three routes and `candor probe` now, in the order of the manual's table.
func (w watched) requireProbes(state model.State, startup, live, ready int) {
	w.t.Helper()
	w.awaitState(state)
	for probe, want := range map[string]int{"startup": startup, "live": live, "ready": ready} {
		got, body := w.Get(w.address, "/"+probe+"z")
		require.Equal(w.t, want, got, "/%sz while %s: %s", probe, state, body)
		output, code := w.Exec("candor", "probe", probe)
		require.Equal(w.t, map[int]int{200: 0, 503: 1}[want], code, "probe %s while %s: %s", probe, state, output)
	}
}

// alone runs a subcommand where no candor is running, and requires success.
func alone(t testing.TB, args ...string) string {
	t.Helper()
	c := container.Candor(t, args...)
	require.Zero(t, c.Wait())
	return c.Output()
}

func endings(t *testing.T, dir string) []model.Ending {
	t.Helper()
	return decode[[]model.Ending](t, alone(t, "history", "--json", "--state-dir", dir))
}

func decode[T any](t testing.TB, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

// crash runs a container whose program exits with 3.
func crash(t *testing.T, dir string, flags ...string) {
	t.Helper()
	container.Script(t, "exit 3", append(flags, "--name", "db", "--state-dir", dir)...).RequireEnding(3, "failed")
}

func read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// fakeProc returns a container's set-up that shows it other content in a file of /proc.
func fakeProc(t *testing.T, path, content string) string {
	t.Helper()
	return "mount -n --bind " + container.File(t, content) + " " + path + "\n"
}

func squeeze(table string) string { return strings.Join(strings.Fields(table), " ") }

// everyMetric scrapes a candor that has cause to serve each metric. Plain files stand in for a cgroup with a limit.
func everyMetric(t *testing.T) string {
	t.Helper()
	cgroup, dir := container.Dir(t), container.Dir(t)
	for name, content := range map[string]string{
		"memory.events": "oom_kill 0\n", "memory.max": "4096\n", "memory.current": "3000\n", "memory.stat": "anon 1500\ninactive_file 1000\n",
	} {
		container.Write(t, filepath.Join(cgroup, name), content)
	}
	stopped := watch(t, server, "--state-dir", dir)
	stopped.AwaitDB()
	stopped.Stop()
	crash(t, dir)
	w := watchAfter(t, fakeProc(t, "/proc/1/cgroup", "0::/\n")+fakeProc(t, "/proc/1/mountinfo", "1 0 0:1 / "+cgroup+" rw - cgroup2 none rw\n"),
		server, "--state-dir", dir, "--ready", "exec:true", "--live", "exec:true", "--data-dir", container.Dir(t))
	w.AwaitDB()
	w.Kill("WINCH", 1)
	w.metric(`candor_signals_total{signal="WINCH"}`, 1)
	w.metric("candor_memory_limit_bytes", 4096)
	w.metric("candor_memory_working_set_bytes", 2000)
	w.metric("candor_memory_unreclaimable_bytes", 1500)
	return w.route("/metrics", 200)
}
