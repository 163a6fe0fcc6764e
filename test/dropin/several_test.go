//go:build servers

package dropin

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

// startYAML runs the programs of a file, in whose text $DIR is a scratch directory.
func startYAML(t *testing.T, programs string) (c *container.Container, address string, s site) {
	t.Helper()
	address, s.dir = container.Address(), container.Dir(t)
	s.file = write(t, s.dir, "candor.yaml", "listen: "+address+"\nprograms:"+strings.ReplaceAll(programs, "$DIR", s.dir))
	return container.Candor(t, "--config", s.file), address, s
}

func TestProgramsStartInOrderAndStopInReverse(t *testing.T) {
	t.Parallel()
	c, address, s := startYAML(t, `
  exporter: {command: [sh, -c, 'echo exporter sees $TARGET; exec sleep 999'], after: [store], env: {TARGET: the store}}
  proxy: {command: sleep 999}
  store: {command: [sh, -c, 'echo store sees $TARGET nothing; exec sleep 999'], main: true, ready: "file:$DIR/ready"}
`)
	awaitState(c, address, "proxy", model.Running)
	require.Equal(t, "waiting for store", program(c, address, "exporter").Detail)
	require.Contains(t, c.AwaitRoute(address, "/readyz", 503), "store")
	s.touch(t, "ready")
	c.Await("exporter sees the store")
	c.Await("store sees nothing")
	c.AwaitRoute(address, "/readyz", 200)
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Equal(t, []string{"store", "proxy", "exporter"}, matches(c.Output(), `candor: started (\w+)`))
	require.ElementsMatch(t, []string{"store", "proxy", "exporter"}, matches(c.Output(), `candor: stopping (\w+)`))
	require.Less(t, strings.Index(c.Output(), "stopped: exporter"), strings.Index(c.Output(), "stopping store"))
}

func TestAnyOfSeveralMainsEndsTheContainer(t *testing.T) {
	t.Parallel()
	c, address, s := startYAML(t, `
  fdb1: {command: db 0 0, main: true}
  fdb2: {command: db 0 0, main: true, ready: "file:$DIR/ready", check-interval: 10ms}
  fdb3: {command: db 0 0, main: true}
`)
	c.Until("three being up", func() bool { return len(matches(c.OutputSoFar(), `^(up) `)) == 3 })
	awaitState(c, address, "fdb3", model.Running)
	require.Regexp(t, "^fdb2: [^\n]*\n?$", c.AwaitRoute(address, "/readyz", 503))
	s.touch(t, "ready")
	c.AwaitRoute(address, "/readyz", 200)
	require.NoError(t, os.Remove(s.path("ready")))
	c.AwaitMetric(address, `candor_program_ready{program="fdb2"}`, 0)
	c.AwaitMetric(address, `candor_program_ready{program="fdb1"}`, 1)

	c.Kill("KILL", program(c, address, "fdb2").PID)
	c.RequireEnding(137, "signaled")
	require.Contains(t, c.Verdict(), "fdb2")
	require.Equal(t, 2, strings.Count(c.Output(), "flushed"))
}

func TestAHelperPastItsBudgetStaysDownVisibly(t *testing.T) {
	t.Parallel()
	c, address, _ := startYAML(t, `
  store: {command: db 0 0, main: true}
  exporter: {command: [sh, -c, exit 4], max-restarts: 2, backoff: 1ms}
`)
	c.AwaitDB()
	require.Equal(t, 2, awaitState(c, address, "exporter", model.Exited).Restarts)
	c.Await("exporter has used its budget")
	for series, want := range map[string]float64{
		exits("exporter", "failed"): 3, restarts("exporter", "process"): 2, `candor_last_exit_code{program="exporter"}`: 4,
		`candor_program_up{program="exporter"}`: 0, `candor_program_up{program="store"}`: 1, exits("store", "failed"): 0,
	} {
		c.AwaitMetric(address, series, want)
	}
	output, _ := c.Exec("candor", "status")
	require.Regexp(t, `store.* running`, output)
	require.Regexp(t, `exporter.* exited`, output)
	for _, route := range []string{"/startupz", "/livez", "/readyz"} {
		c.AwaitRoute(address, route, 200)
	}
	c.Stop()
	c.RequireEnding(0, "stopped")
}

func TestAMainProgramsFailureStopsItsHelper(t *testing.T) {
	t.Parallel()
	c, _, s := startYAML(t, `
  store: {command: [sh, -c, '`+container.WaitFor("$DIR/crash")+`; exit 3'], main: true}
  helper: {command: db 0 0}
`)
	c.AwaitDB()
	s.touch(t, "crash")
	c.RequireEnding(3, "failed")
	require.Contains(t, c.Output(), "flushed")
}

func TestSettingsThatAreSlowToRead(t *testing.T) {
	t.Parallel()
	// The FIFO stands in for a volume that hangs. Opening it returns once candor has.
	hang := func(t *testing.T, args ...string) (*container.Container, *os.File) {
		path := container.Dir(t) + "/settings"
		require.NoError(t, syscall.Mkfifo(path, 0o644))
		c := container.Candor(t, append(args, path)...)
		var file *os.File
		c.Until("candor opening its file", func() bool {
			file, _ = os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0)
			return file != nil
		})
		t.Cleanup(func() { _ = file.Close() })
		return c, file
	}
	for _, args := range [][]string{{"--config"}, {"supervisord", "-c"}} {
		t.Run("a stop of "+args[0], func(t *testing.T) {
			t.Parallel()
			c, _ := hang(t, args...)
			require.Zero(t, c.Stop())
			require.Contains(t, c.Output(), "candor: stopped: SIGTERM came while candor was still reading its settings")
		})
	}
	t.Run("a start", func(t *testing.T) {
		t.Parallel()
		c, file := hang(t, "--config")
		c.Await("still reading its settings")
		_, err := file.WriteString("programs: {db: {command: db 0 0}}\n")
		require.NoError(t, errors.Join(err, file.Close()))
		c.AwaitDB()
		c.Stop()
		c.RequireEnding(0, "stopped")
	})
}
