//go:build k8s

package k8s

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/need"
)

// chartObject has the fields that the tests read from any of the chart's objects.
type chartObject struct {
	Kind     string
	Metadata struct{ Labels map[string]string }
	Data     map[string]string
	Spec     struct {
		Groups   yaml.Node
		Selector struct {
			MatchLabels map[string]string `yaml:"matchLabels"`
		}
		Template struct {
			Metadata struct{ Labels map[string]string }
		}
		Endpoints []struct {
			HonorLabels bool `yaml:"honorLabels"`
		} `yaml:"podMetricsEndpoints"`
	}
}

func helmWithoutCluster(t *testing.T, arguments ...string) *exec.Cmd {
	return apiServer{home: t.TempDir()}.helm(t, arguments...)
}

// renderChart returns the watcher's objects by kind.
func renderChart(t *testing.T, settings ...string) map[string]chartObject {
	manifests := kubenode.Output(t, helmWithoutCluster(t, "template", "candor", chartPath, "--set", "webhook.enabled=false",
		"--set", strings.Join(settings, ",")))
	objects := map[string]chartObject{}
	for document := range strings.SplitSeq(manifests, "\n---\n") {
		var object chartObject
		require.NoError(t, yaml.Unmarshal([]byte(document), &object))
		objects[object.Kind] = object
	}
	return objects
}

// writeRules does as the Prometheus Operator does with the chart's PrometheusRule, and returns the directory of the file rules.yml.
func writeRules(t *testing.T, objects map[string]chartObject) (dir, rules string) {
	groups := objects["PrometheusRule"].Spec.Groups
	text, err := yaml.Marshal(map[string]*yaml.Node{"groups": &groups})
	require.NoError(t, err)
	dir = t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/rules.yml", text, 0o600))
	return dir, string(text)
}

// dashboardQueries returns each panel's query by its title, with Grafana's variables filled in.
func dashboardQueries(t *testing.T, objects map[string]chartObject) map[string]string {
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal([]byte(objects["ConfigMap"].Data["candor-cluster.json"]), &dashboard))
	variables := strings.NewReplacer("$__range", "7d", "$__interval", "10m", "$namespace", ".*", "$workload", ".*")
	queries := map[string]string{}
	for _, panel := range dashboard.Panels {
		queries[panel.Title] = variables.Replace(panel.Targets[0].Expr)
	}
	return queries
}

const monitoringOn = "monitoring.enabled=true"

func TestPluginChart(t *testing.T) {
	t.Parallel()
	kubenode.Output(t, helmWithoutCluster(t, "lint", "--strict", chartPath, "--set", monitoringOn))
	require.ElementsMatch(t, []string{"ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Deployment"}, slices.Collect(maps.Keys(renderChart(t))))
	for misspelt, word := range map[string]string{
		"monitoring.dashbord=false": "dashbord", "monitoring.skipAlerts={CandorPod}": `"CandorPod"`, "webhook.registries={https://localhost}": "registries",
	} {
		output, err := helmWithoutCluster(t, "template", chartPath, "--set", monitoringOn, "--set", misspelt).CombinedOutput()
		require.Error(t, err, misspelt)
		require.Contains(t, string(output), word)
	}

	objects := renderChart(t, monitoringOn, "monitoring.labels.release=kps", "monitoring.portRules=true")
	require.Equal(t, "kps", objects["PodMonitor"].Metadata.Labels["release"])
	require.Equal(t, "kps", objects["PrometheusRule"].Metadata.Labels["release"])
	require.Equal(t, "1", objects["ConfigMap"].Metadata.Labels["grafana_dashboard"])
	require.Equal(t, objects["Deployment"].Spec.Template.Metadata.Labels, objects["PodMonitor"].Spec.Selector.MatchLabels)

	dir, rules := writeRules(t, objects)
	require.Contains(t, rules, "alert: CandorDiskFilling")
	require.NotContains(t, rules, "alert: CandorCrashed", "one failure pages once")
	require.NotContains(t, rules, "absent(candor:target:up)", "a cluster with no database yet is silent")

	cases, err := os.ReadFile("testdata/chart-rules.yml")
	require.NoError(t, err)
	queries := dashboardQueries(t, objects)
	cases = regexp.MustCompile(`(?m)PANEL (.+)$`).ReplaceAllFunc(cases, func(reference []byte) []byte {
		return fmt.Appendf(nil, "%q", queries[strings.TrimPrefix(string(reference), "PANEL ")])
	})
	require.NoError(t, os.WriteFile(dir+"/cases.yml", cases, 0o600))
	kubenode.Output(t, exec.Command(need.Program(t, "promtool", "prometheus"), "test", "rules", dir+"/cases.yml"))
}

// prometheusRaisesTheAlerts has a real Prometheus scrape the watcher as the chart's PodMonitor says, with the chart's rules.
func prometheusRaisesTheAlerts(t *testing.T, api apiServer, namespace string) {
	w, objects, address := startWatcher(t, api, "-n", namespace), renderChart(t, monitoringOn), freeAddresses(t, 1)[0]
	dir, _ := writeRules(t, objects)
	require.NoError(t, os.WriteFile(dir+"/prometheus.yml", fmt.Appendf(nil, `
global: {scrape_interval: 1s}
rule_files: [rules.yml]
scrape_configs:
  - {job_name: candor/candor-watcher, honor_labels: %t, static_configs: [{targets: [%q], labels: {namespace: candor}}]}`,
		objects["PodMonitor"].Spec.Endpoints[0].HonorLabels, w.address), 0o600))
	start := func() *process {
		return background(t, exec.Command(need.Program(t, "prometheus", "prometheus"),
			"--config.file", dir+"/prometheus.yml", "--storage.tsdb.path", dir+"/data", "--web.listen-address", address))
	}
	first := start()
	query := func(query string) ([]map[string]string, error) {
		return parseAnswer(getFromHost(address, queryPath(query)))
	}
	await := func(expression string) {
		kubenode.Await(t, expression, func() error { return wantSeries(query(expression)) })
	}

	api.makeUpPod(t, namespace, "rolled").end(t, cleanEnding)
	await(`candor_pod_exits_total{workload="rolled"}`)
	orders := api.makeUpPod(t, namespace, "orders")
	orders.end(t, fullDiskEnding)
	const labels = `alertstate="firing", namespace="alerts", workload="orders", cause="disk-full"`
	await(`ALERTS{alertname="CandorPodFailed", ` + labels + `}`)
	all, err := query(`ALERTS`)
	require.NoError(t, err)
	require.Len(t, all, 1)

	// A Prometheus that restarts marks no series as stale, which must not make one failure several.
	require.NoError(t, first.stop(syscall.SIGTERM))
	start()
	orders.end(t, fullDiskEnding)
	orders.end(t, fullDiskEnding)
	await(`ALERTS{alertname="CandorPodKeepsFailing", ` + labels + `}`)
	panels := dashboardQueries(t, objects)
	await("(" + panels["Failures"] + ") == 3")
	for _, expression := range panels {
		await("(" + expression + ") > 0")
	}
}
