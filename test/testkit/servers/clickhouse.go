package servers

import (
	"fmt"
	"os"
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

const clickhouseSettings = `<yandex>
	<logger>
		<level>warning</level>
		<errorlog>%s</errorlog>
		<!-- <errorlog>/var/log/elsewhere</errorlog> -->
	</logger>
	<listen_host>0.0.0.0</listen_host><http_port>%s</http_port><tcp_port>9000</tcp_port>
	<path>%s/</path>
	<users_config>/etc/clickhouse-server/users.xml</users_config>
	<mark_cache_size>100000000</mark_cache_size>
</yandex>
`

// ClickHouse prepares a server that logs only to a file, as in its image. Its settings are in Beside("config.xml").
func ClickHouse(t testing.TB) *Server {
	t.Helper()
	need.Program(t, "clickhouse-client", "clickhouse-client")
	s := prepare(t, "clickhouse", "nobody")
	settings := container.Write(t, s.Beside("config.xml"), fmt.Sprintf(clickhouseSettings, s.Beside("errors.log"), s.Port(), s.Dir))
	s.Env = []string{"CLICKHOUSE_CONFIG=" + settings}
	s.Args = []string{need.Program(t, "clickhouse-server", "clickhouse-server", "/usr/sbin"), "--config-file=" + settings}
	s.Serving = func() bool { return s.answers("GET /ping HTTP/1.0\r\n\r\n", "200 OK") }
	s.Clean = func(string) bool { // it removes this file last
		_, err := os.Stat(s.Dir + "/status")
		return os.IsNotExist(err)
	}
	return s
}
