// Package prometheus_test holds the example rules and dashboard to promtool.
package prometheus_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/need"
)

func promtool(t *testing.T, arguments ...string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), need.Program(t, "promtool", "prometheus"), arguments...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// read also tells go test's cache about a file that only promtool would open.
func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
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

// dashboardQueries returns each panel's queries by its title, with Grafana's variables filled in.
func dashboardQueries(t *testing.T) map[string][]string {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(read(t, "../grafana/dashboard.json"), &dashboard))
	require.NotEmpty(t, dashboard.Panels)
	variables := strings.NewReplacer("$__range", "6h", "$__interval", "2m", "$instance", ".*", "$program", ".*")
	queries := map[string][]string{}
	for _, panel := range dashboard.Panels {
		require.NotEmpty(t, panel.Targets, panel.Title)
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	return queries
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

// A misspelt series would make a rule silent and a panel empty, with no error.
func TestEverySeriesIsOneThatCandorServes(t *testing.T) {
	series := regexp.MustCompile(`candor_[a-z_]+`)
	served := series.FindAllString(string(read(t, "../../test/observe/testdata/frozen/metrics.txt")), -1)
	for _, path := range []string{"alerts.yml", "../grafana/dashboard.json"} {
		require.Subset(t, served, series.FindAllString(string(read(t, path)), -1), path)
	}
}
