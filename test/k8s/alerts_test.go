//go:build k8s

package k8s

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
	"github.com/candor-init/candor/test/testkit/need"
)

func prometheusImage(t testing.TB, base kubenode.Tree) kubenode.Image {
	layer := kubenode.NewTree(t)
	layer.Program("/usr/bin/prometheus", need.Program(t, "prometheus", "prometheus"))
	layer.Copy("/alerts.yml", "../../examples/prometheus/alerts.yml")
	return kubenode.Image{Name: "prometheus:dev", Layers: []kubenode.Tree{base, layer}, Env: []string{searchPath}}
}

// prometheus is a pod that scrapes one other, and has the shipped rules.
type prometheus struct{ pod }

// startPrometheus evaluates so much less often than it scrapes that most evaluations find a lingering container's series stale.
func startPrometheus(t *testing.T, node *kubenode.Node, target pod) prometheus {
	config := node.Shell(t, "mktemp -d")
	node.Write(t, config+"/prometheus.yml", fmt.Sprintf(`
global: {scrape_interval: 2s, evaluation_interval: 15s}
rule_files: [/alerts.yml]
scrape_configs: [{job_name: databases, static_configs: [{targets: ["%s:%d"]}]}]`, target.Address(), candorPort))
	spec := newSpec("prometheus:dev", "prometheus", "--config.file", "/state/prometheus.yml", "--storage.tsdb.path", "/data").fromNode("state", config)
	spec.db().Resources = nil
	return prometheus{pod{node.Start(t, spec), t}}
}

func (p prometheus) query(query string) ([]map[string]string, error) {
	return parseAnswer(p.Get(":9090" + queryPath(query)))
}

func queryPath(query string) string { return "/api/v1/query?query=" + url.QueryEscape(query) }

// parseAnswer takes the outcome of a query, and returns the labels of each series in it.
func parseAnswer(reply kubenode.Reply, err error) (found []map[string]string, _ error) {
	if err != nil || reply.Code != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("%d %s", reply.Code, reply.Text), err)
	}
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	err = json.Unmarshal([]byte(reply.Text), &answer)
	for _, series := range answer.Data.Result {
		found = append(found, series.Metric)
	}
	return found, err
}

func (p prometheus) await(query string) {
	p.t.Helper()
	p.UntilInRun(0, query, func() error { return wantSeries(p.query(query)) })
}

func wantSeries(found []map[string]string, err error) error {
	if err == nil && len(found) == 0 {
		return errors.New("no such series")
	}
	return err
}

func (p prometheus) requireNone(query string) {
	p.t.Helper()
	found, err := p.query(query)
	require.NoError(p.t, err)
	require.Empty(p.t, found, query)
}

// firingSince fails unless the alert fires now.
func (p prometheus) firingSince(name string) time.Time {
	p.t.Helper()
	reply, err := p.Get(":9090/api/v1/alerts")
	require.NoError(p.t, err)
	var answer struct {
		Data struct {
			Alerts []struct {
				Labels   map[string]string
				State    string
				ActiveAt time.Time
			}
		}
	}
	require.NoError(p.t, json.Unmarshal([]byte(reply.Text), &answer), reply.Text)
	for _, alert := range answer.Data.Alerts {
		if alert.Labels["alertname"] == name && alert.State == "firing" {
			return alert.ActiveAt
		}
	}
	require.FailNow(p.t, name+" does not fire", reply.Text)
	return time.Time{}
}

// crashLoopAlert restarts a healthy Postgres onto a full disk. Only Prometheus asks for its metrics, since any scrape ends a linger.
func crashLoopAlert(t *testing.T, node *kubenode.Node) {
	const lingers = "the container ends once /metrics has been scraped"
	data := newFileSystem(t, node, "48M")
	node.Shell(t, `chown 999 "$1"`, data.path)
	spec := newSpec("candor-postgres:dev", "candor", "--listen", ":9770", "--state-dir", "/state", "--hold-file", "/scratch/hold",
		"--check-timeout", "1m", "--", "docker-entrypoint.sh", "postgres").fromNode("data", data.path)
	spec.db().Env = []variable{{"PGDATA", "/data/pgdata"}, {"POSTGRES_PASSWORD", "secret"}}
	spec.db().Resources, spec.db().SecurityContext = nil, json.RawMessage(`{"runAsUser":999,"runAsGroup":999}`)
	p := pod{node.Start(t, spec), t}
	prom := startPrometheus(t, node, p)
	prom.await(`candor_program_ready{program="postgres"} == 1`)
	prom.await(`candor:target:up == 1`)
	prom.requireNone(`ALERTS{alertstate="firing"}`)

	// The disk fills during a hold, so that the stop is a clean one and frees no space afterwards.
	node.Write(t, p.EmptyDir("scratch")+"/hold", "")
	p.RequestStop()
	p.expectRestart(1, ending{0, "Completed", "^candor: stopped: postgres "})
	require.NotContains(t, p.Log(0), lingers, "a stop is not held up")
	firstLog := p.KeepLog(1)
	data.fill()
	node.Shell(t, `rm "$1/hold"`, p.EmptyDir("scratch"))

	prom.await(`ALERTS{alertname="CandorCrashLoop", alertstate="firing", program="postgres", cause="disk-full"}`)
	fired, restarts := prom.firingSince("CandorCrashLoop"), p.Status().RestartCount

	first := node.Read(t, firstLog)
	require.NotContains(t, first, lingers, "a first failure is not held up")
	match := regexp.MustCompile(`(?m)^(\S+) .*candor: failed: postgres .*the disk is full`).FindStringSubmatch(first)
	require.NotNil(t, match, first)
	failed, err := time.Parse(time.RFC3339Nano, match[1])
	require.NoError(t, err)
	t.Logf("the alert fired %s after the first failure, at restartCount %d, of which 1 is the stop", fired.Sub(failed).Round(time.Second), restarts)

	// It goes on, as the same alert, through a back-off and the next failure.
	status := p.Await("a later back-off", func(s kubenode.ContainerStatus) bool {
		return s.RestartCount > restarts && s.State.Waiting != nil && s.State.Waiting.Reason == "CrashLoopBackOff"
	})
	p.expectLastState(status, ending{1, "Error", `^candor: failed: postgres .*the disk is full.*No space left on device.* \[program=postgres cause=disk-full\]$`})
	require.Contains(t, p.Log(status.RestartCount), lingers)
	prom.await(`candor:target:up == 0`)
	require.Equal(t, fired, prom.firingSince("CandorCrashLoop"))
	prom.requireNone(`last_over_time(ALERTS{alertname="CandorCrashLoop", cause!="disk-full"}[1h])`)
	prom.requireNone(`ALERTS{alertname="CandorTargetMissing"}`) // not even pending
}
