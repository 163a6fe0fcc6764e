//go:build slow

package images

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

const rabbitProcess = "beam.smp .* -s rabbit boot"

func TestRabbitMQ(t *testing.T) {
	t.Parallel()
	i := newImage(t, servers.RabbitMQ(t), rabbitProcess)
	i.runCommonCases(t, 70, "unexpected-exit")

	t.Run("bad setting", func(t *testing.T) {
		i.editSettings(t, "rabbitmq.conf", "log.console", "heartbeat = soon\nlog.console")
		n := i.start(t, "")
		n.requireFailure(1, "failed", "bad-config")
		require.Contains(t, n.Verdict(), "heartbeat")
	})
	t.Run("full disk", func(t *testing.T) {
		i.start(t, i.onFullDisk()).requireFailure(1, "failed", "disk-full")
	})
	t.Run("kill -9 under a script that hides it, as that of 3.10 does", func(t *testing.T) {
		hiding := i
		hiding.command = []string{"sh", "-c", strings.Join(i.command, " ") + " || true"}
		n := hiding.startReady(t, "")
		n.signalServer("KILL")
		n.requireFailure(137, "signaled", "")
	})
}

func TestRabbitMQsOwnTools(t *testing.T) {
	t.Parallel()
	i := newImage(t, servers.RabbitMQ(t), rabbitProcess)
	tool := func(n node, args ...string) {
		t.Helper()
		output, code := n.Exec(slices.Concat([]string{"gosu", i.User, "env", "HOME=" + i.Dir}, i.Env, args)...)
		require.Zero(t, code, output)
	}

	t.Run("an exec check does not break the first boot", func(t *testing.T) {
		// As root, this check would create a cookie that the server cannot read.
		n := i.start(t, "", "--ready", "exec:env HOME="+i.Dir+" rabbitmq-diagnostics -q check_running", "--check-timeout", "1h")
		n.AwaitReady()
		n.Stop()
		n.RequireEnding(0, "stopped")
	})
	t.Run("checks leave one warning, and a drain is no failure", func(t *testing.T) {
		n := i.start(t, "", "--check-interval", "50ms", "--check-timeout", "1h")
		n.AwaitReady()
		tool(n, "rabbitmq-upgrade", "drain")
		n.awaitFailing("ready")
		n.Ask("probe", "live")
		n.Stop()
		n.RequireEnding(0, "stopped")
		require.Equal(t, 1, strings.Count(n.Output(), "accepting AMQP connection"))
	})
	t.Run("rabbitmqctl stop is an exit with code 0 on any kernel", func(t *testing.T) {
		n := i.startReady(t, "")
		container.Start(t, container.Spec{
			Network: i.Network, Args: slices.Concat([]string{"gosu", i.User, "env", "HOME=" + i.Dir}, i.Env, []string{"rabbitmqctl", "stop"}),
		})
		n.RequireEnding(70, "unexpected-exit")
	})
}
