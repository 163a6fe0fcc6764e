//go:build slow

package images

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestOpenSearch(t *testing.T) {
	t.Parallel()
	runSearchCases(t, newImage(t, servers.OpenSearch(t), `java .*bootstrap\.OpenSearch`), "opensearch.yml")
}

func TestElasticsearch(t *testing.T) {
	t.Parallel()
	tini := need.Program(t, "tini", "tini")
	runSearchCases(t, newImage(t, servers.Elasticsearch(t), `java .*bootstrap\.Elasticsearch`, tini, "--"), "elasticsearch.yml")
}

func runSearchCases(t *testing.T, i image, settings string) {
	i.runCommonCases(t, 143, "failed")

	t.Run("bad setting", func(t *testing.T) {
		i.editSettings(t, "config/"+settings, "network.host", "network.hoast")
		n := i.start(t, "")
		n.requireFailure(1, "failed", "bad-config")
		require.Contains(t, n.Verdict(), "unknown setting [network.hoast]")
	})
	t.Run("full disk", func(t *testing.T) {
		i.start(t, i.onFullDisk()).requireFailure(1, "failed", "disk-full")
	})
	t.Run("heap exhausted", func(t *testing.T) {
		i.editSettings(t, "config/jvm.options", "-Xms256m\n-Xmx256m", "-Xms12m\n-Xmx12m")
		n := i.start(t, "")
		n.RequireEnding(137, "oom")
		n.RequireRecorded(i.Beside("lib/candor"), "oom", "heap-exhausted")
	})
}
