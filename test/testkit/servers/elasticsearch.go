package servers

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

const searchSettings = `discovery.type: single-node
network.host: 127.0.0.1
http.port: %s
path.data: %s
path.logs: %s
`

const searchLogging = `rootLogger.level = info
rootLogger.appenderRef.out.ref = out
appender.out.type = Console
appender.out.name = out
`

// OpenSearch prepares one node, behind its own start script. Its settings are in Beside("config/opensearch.yml").
func OpenSearch(t testing.TB) *Server {
	t.Helper()
	const layoutOfImage = "appender.out.layout.type = PatternLayout\nappender.out.layout.pattern = [%d{ISO8601}][%-5p][%-25c{1.}] %m%n\n"
	return searchServer(t, "opensearch", "OPENSEARCH", "", layoutOfImage)
}

// Elasticsearch is the same for Elasticsearch 8, which has a launcher, logs in JSON as its image does, and demands a login.
func Elasticsearch(t testing.TB) *Server {
	t.Helper()
	const layoutOfImage = "appender.out.layout.type = ECSJsonLayout\nappender.out.layout.dataset = elasticsearch.server\n"
	return searchServer(t, "elasticsearch", "ES", "xpack.security.enabled: true\n", layoutOfImage)
}

func searchServer(t testing.TB, name, variablePrefix, settings, logLayout string) *Server {
	t.Helper()
	jdk, err := filepath.EvalSymlinks(java(t, name)[0])
	require.NoError(t, err)
	s := prepare(t, "elasticsearch", "nobody")
	config, scratch := s.Beside("config"), container.Dir(t)
	require.NoError(t, os.Mkdir(config, 0o700))
	require.NoError(t, os.Chmod(config, 0o777)) // The server creates its keystore there.
	container.Write(t, config+"/"+name+".yml", fmt.Sprintf(searchSettings, s.Port(), s.Dir, scratch)+settings)
	container.Write(t, config+"/log4j2.properties", searchLogging+logLayout)
	container.Write(t, config+"/jvm.options", "-Xms256m\n-Xmx256m\n-XX:TieredStopAtLevel=1\n-Djava.io.tmpdir="+scratch+"\n")
	s.Env = []string{
		"PATH=/opt/candor-ci/" + name + "/bin:" + systemPath, variablePrefix + "_PATH_CONF=" + config,
		variablePrefix + "_JAVA_HOME=" + filepath.Dir(filepath.Dir(jdk)),
	}
	s.Args = []string{name}
	s.Serving = func() bool { return s.answers("GET / HTTP/1.0\r\n\r\n", "HTTP/1") }
	s.Clean = func(output string) bool {
		return strings.Contains(output, "] closed\n") || strings.Contains(output, `"message":"closed"`)
	}
	return s
}
