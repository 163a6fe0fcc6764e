//go:build servers

package observe

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestPrometheusSeesThreeKilledRedisContainers(t *testing.T) {
	t.Parallel()
	redis, dir, address := servers.Redis(t), container.Dir(t), container.Address()
	start := func() watched {
		w := watched{redis.Start(t, "--state-dir", dir, "--listen", address), t, address}
		w.awaitState(model.Running)
		return w
	}
	for range 3 {
		w := start()
		w.Kill("KILL", w.program().PID)
		w.RequireEnding(137, "signaled")
	}
	w := start()

	// Prometheus starts last, so that it never sees the target down or a counter rise.
	rules := container.File(t, read(t, "../../examples/prometheus/alerts.yml"))
	home, api := container.Dir(t), container.Address()
	config := container.Write(t, filepath.Join(home, "prometheus.yml"), fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs: [{job_name: candor, static_configs: [{targets: [%q]}]}]`, rules, address))
	prometheus := container.Start(t, container.Spec{Network: redis.Network, Args: []string{
		need.Program(t, "prometheus", "prometheus"), "--config.file", config, "--storage.tsdb.path", home + "/data", "--web.listen-address", api,
	}})
	for _, query := range []string{
		`sum(candor_exits_total{program="redis"}) == 3`,
		`candor_exits_total{program="redis",reason="signaled"} == 3`,
		`candor_restarts_total{program="redis",scope="container"} == 3`,
		`ALERTS{alertname="CandorCrashed",alertstate="firing",program="redis",reason="signaled"}`,
		`ALERTS{alertname="CandorCrashLoop",alertstate="firing",program="redis"}`,
		`count(ALERTS{alertname!="CandorNearMemoryLimit",alertstate="firing"}) == 2`,
	} {
		prometheus.Until(query, func() bool {
			var answer struct {
				Data struct{ Result []json.RawMessage }
			}
			_, body := prometheus.Get(api, "/api/v1/query?query="+url.QueryEscape(query))
			return json.Unmarshal([]byte(body), &answer) == nil && len(answer.Data.Result) == 1
		})
	}
	requireCleanMetrics(t, w.route("/metrics", 200))
}

func TestEveryMetricPassesPromtool(t *testing.T) {
	t.Parallel()
	requireCleanMetrics(t, everyMetric(t))
}

func requireCleanMetrics(t *testing.T, text string) {
	t.Helper()
	cmd := exec.Command(need.Program(t, "promtool", "prometheus"), "check", "metrics")
	cmd.Stdin = strings.NewReader(text)
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Empty(t, string(output))
}
