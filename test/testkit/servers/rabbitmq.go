package servers

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
)

// RabbitMQ prepares one node, behind its own start script. Its settings are in Beside("rabbitmq.conf").
func RabbitMQ(t testing.TB) *Server {
	t.Helper()
	bin := filepath.Dir(fromCondaForge(t, "rabbitmq", "erl"))
	s := prepare(t, "rabbitmq", "nobody")
	settings := container.Write(t, s.Beside("rabbitmq.conf"), "log.console = true\nlisteners.tcp.default = "+s.Address+"\n")
	s.Env = []string{
		"PATH=" + bin + "/../lib/rabbitmq/sbin:" + bin + ":" + systemPath, "LANG=C.UTF-8", "RABBITMQ_NODENAME=rabbit@localhost",
		"RABBITMQ_CONFIG_FILE=" + settings, "RABBITMQ_MNESIA_BASE=" + s.Dir, "RABBITMQ_LOG_BASE=/tmp", "ERL_CRASH_DUMP_SECONDS=0",
		"RABBITMQ_ENABLED_PLUGINS_FILE=/tmp/plugins",
	}
	s.Args = []string{"env", "HOME=" + s.Dir, "rabbitmq-server"}
	s.Serving = func() bool { return s.answers("AMQP\x00\x00\x09\x01", "RabbitMQ") }
	s.Clean = func(output string) bool { return strings.Contains(output, "msg_store_persistent' is stopped") }
	return s
}
