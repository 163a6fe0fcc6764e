//go:build servers

package prometheus_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

func promtool(t *testing.T, arguments ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), need.Program(t, "promtool", "prometheus"), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func writeTemp(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "generated.yml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestConfiguration(t *testing.T) {
	read(t, "prometheus.yml")
	promtool(t, "check", "config", "prometheus.yml")
}

func TestAlerts(t *testing.T) {
	cases := string(read(t, "alerts_test.yml"))
	for _, scenario := range scenarios {
		for _, alert := range scenario.want {
			cases += "alertname: " + alert.name + "\n"
		}
	}
	for line := range strings.Lines(string(read(t, "alerts.yml"))) {
		if _, name, ok := strings.Cut(line, "- alert: "); ok {
			require.True(t, strings.Contains(cases, "alertname: "+name), "no test for %s", name)
		}
	}
	promtool(t, "test", "rules", "alerts_test.yml")
}

func TestDashboardQueriesAreValid(t *testing.T) {
	rules := "groups:\n"
	for title, queries := range dashboardQueries(t) {
		rules += fmt.Sprintf("- name: %q\n  rules:\n", title)
		for i, query := range queries {
			rules += fmt.Sprintf("  - {record: query%d, expr: %q}\n", i, query)
		}
	}
	promtool(t, "check", "rules", writeTemp(t, rules))
}

func TestTimelineShowsAnExitOnceAcrossAGap(t *testing.T) {
	queries := dashboardQueries(t)["Exits by reason"]
	require.Len(t, queries, 1)
	promtool(t, "test", "rules", writeTemp(t, fmt.Sprintf(`
tests:
- interval: 1m
  input_series:
  - {series: 'candor_exits_total{reason="oom"}', values: 4x4 stale _x7 5x9}
  promql_expr_test:
  - {expr: %[1]q, eval_time: 12m, exp_samples: []}
  - {expr: %[1]q, eval_time: 14m, exp_samples: [{labels: '{reason="oom"}', value: 1}]}
  - {expr: %[1]q, eval_time: 16m, exp_samples: []}
`, queries[0])))
}
