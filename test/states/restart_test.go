package states

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestAProgramThatCanNeverStartDoesNotSpinTheMachine(t *testing.T) {
	t.Parallel()
	c := fromYAML(t, `programs:
  db: {command: [db, "0", "0"], main: true}
  setup: {command: ["false"], ready: "file:/never", restart: never}
  exporter: {command: [sleep, "999"], after: [setup], restart: always, backoff: 0, max-restarts: unlimited}`)
	c.AwaitDB()
	c.Await("it comes after setup")
	c.Ask("probe", "live")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.Contains(t, c.Output(), "flushed")
}

func TestAOneOffCommandUnderTheFoundationDBPresetRunsOnce(t *testing.T) {
	t.Parallel()
	c := container.Script(t, "echo it runs", "--preset", "foundationdb", "--ready", "none")
	require.Zero(t, c.Wait())
	require.Equal(t, 1, strings.Count(c.Output(), "it runs\n"))
}

func TestFlagsBeatTheFoundationDBPresetsRestart(t *testing.T) {
	t.Parallel()
	ready, leave := container.NewGate(t).Open(), container.NewGate(t)
	c := container.Script(t, leave.Wait(), "--preset", "foundationdb", "--ready", ready.Check(), "--restart", "never", "--on-exit-zero", "fail")
	c.AwaitReady()
	leave.Open()
	c.RequireEnding(70, "unexpected-exit")
}
