// Package prometheus_test holds the example rules and dashboard to promtool.
package prometheus_test

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// read also tells go test's cache about a file that only promtool would open.
func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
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

// A misspelt series would make a rule silent and a panel empty, with no error.
func TestEverySeriesIsOneThatCandorServes(t *testing.T) {
	series := regexp.MustCompile(`candor_[a-z_]+`)
	served := series.FindAllString(string(read(t, "../../test/observe/testdata/frozen/metrics.txt")), -1)
	for _, path := range []string{"alerts.yml", "../grafana/dashboard.json"} {
		require.Subset(t, served, series.FindAllString(string(read(t, path)), -1), path)
	}
}
