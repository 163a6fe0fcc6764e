//go:build servers

package prometheus_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v4"

	"github.com/candor-init/candor/test/testkit/container"
)

// labeller gives the labels of the target for a pod at an address.
type labeller func(pod, ip string) string

func plainLabels(_, ip string) string { return `job="databases", instance="` + ip + `:9770"` }

// podMonitorLabels returns the labels that the Prometheus Operator makes of the shipped manifests.
func podMonitorLabels(t *testing.T) labeller {
	t.Helper()
	var monitor struct {
		Metadata struct{ Name string }
		Spec     struct {
			JobLabel  string `yaml:"jobLabel"`
			Endpoints []struct {
				Port        string
				Relabelings []map[string]string
			} `yaml:"podMetricsEndpoints"`
		}
	}
	require.NoError(t, yaml.Unmarshal(read(t, "../kubernetes/postgres/podmonitor.yaml"), &monitor))
	require.Empty(t, monitor.Spec.JobLabel)
	endpoint, extra := monitor.Spec.Endpoints[0], ""
	for _, rule := range endpoint.Relabelings {
		require.Len(t, rule, 2, "only a fixed label is understood here")
		extra += fmt.Sprintf(", %s=%q", rule["targetLabel"], rule["replacement"])
		if rule["targetLabel"] == "grace_period" {
			grace, err := time.ParseDuration(rule["replacement"])
			require.NoError(t, err)
			require.Contains(t, string(read(t, "../kubernetes/postgres/statefulset.yaml")), fmt.Sprintf("terminationGracePeriodSeconds: %.0f\n", grace.Seconds()))
		}
	}
	return func(pod, ip string) string {
		return fmt.Sprintf(`job="shop/%s", namespace="shop", pod=%q, container="postgres", endpoint=%q, instance="%s:9770"%s`,
			monitor.Metadata.Name, pod, endpoint.Port, ip, extra)
	}
}

// minutes is how long each scenario lasts, with one sample a minute.
const minutes = 100

// value gives a series' value at a minute. A series is absent while its value is negative.
type value func(minute int) float64

func always(v float64) value { return func(int) float64 { return v } }

func step(at int, before, after float64) value {
	return func(minute int) float64 {
		if minute < at {
			return before
		}
		return after
	}
}

func during(from, until int, within, otherwise float64) value {
	return func(minute int) float64 {
		if minute >= from && minute < until {
			return within
		}
		return otherwise
	}
}

const absent = -1

// target is one pod at one address. It is discovered at the minute from, and dropped at the minute until.
type target struct {
	pod, ip     string
	from, until int
	changes     map[string]value // to the series of a healthy pod
}

const (
	up        = `up{}`
	ready     = `candor_program_ready{program="pg"}`
	running   = `candor_program_state{program="pg", state="running"}`
	starting  = `candor_program_state{program="pg", state="starting"}`
	held      = `candor_program_state{program="pg", state="held"}`
	checkUp   = `candor_check_up{program="pg", probe="ready", check="postgres://127.0.0.1:5432"}`
	failed    = `candor_exits_total{program="pg", reason="failed"}`
	inARow    = `candor_consecutive_failures{program="pg"}`
	inPlace   = `candor_restarts_total{program="pg", scope="process"}`
	exitTime  = `candor_last_exit_timestamp_seconds{program="pg"}`
	stopped   = `candor_last_exit_info{program="pg", reason="stopped"}`
	diskFull  = `candor_last_exit_info{program="pg", reason="failed", cause="disk-full"}`
	stopTook  = `candor_last_stop_duration_seconds{program="pg"}`
	dataDirUp = `candor_data_dir_up{}`
	free      = `candor_data_dir_free_bytes{program="pg"}`
	memory    = `candor_memory_unreclaimable_bytes{}`
)

// healthy is a pod with old failures in its history, and a page cache that fills its memory.
var healthy = map[string]value{
	up: always(1), `candor_build_info{version="1"}`: always(1), `candor_state_persistent{}`: always(1),
	ready: always(1), running: always(1), starting: always(0), held: always(0), checkUp: always(1),
	failed: always(7), inARow: always(0), inPlace: always(4), dataDirUp: always(1),
	free: always(50), `candor_data_dir_size_bytes{program="pg"}`: always(100),
	memory: always(40), `candor_memory_working_set_bytes{}`: always(99), `candor_memory_limit_bytes{}`: always(100),
}

func (tg target) series(labels labeller) (list []map[string]string) {
	all := maps.Clone(healthy)
	maps.Copy(all, tg.changes)
	for name, value := range all {
		var samples []string
		last := "_"
		for minute := range minutes + 1 {
			switch present := minute >= tg.from && minute < tg.until && value(minute) >= 0 && (name == up || all[up](minute) == 1); {
			case present:
				last = strconv.FormatFloat(value(minute), 'f', -1, 64)
			case last != "_" && last != "stale":
				last = "stale"
			default:
				last = "_"
			}
			samples = append(samples, last)
		}
		list = append(list, map[string]string{"series": strings.Replace(name, "{", "{"+labels(tg.pod, tg.ip)+", ", 1), "values": strings.Join(samples, " ")})
	}
	return list
}

const forever = minutes + 1

func onePod(changes map[string]value) []target {
	return []target{{"db-0", "10.0.0.1", 0, forever, changes}}
}

// replacement is the pod that a rollout starts at a minute: it is not scraped at first, and then takes a while to be ready.
func replacement(pod, ip string, at int) target {
	return target{pod, ip, at, forever, map[string]value{
		up: step(at+1, 0, 1), ready: step(at+7, 0, 1), checkUp: step(at+7, 0, 1), running: step(at+7, 0, 1), starting: step(at+7, 1, 0),
		`candor_program_start_time_seconds{program="pg"}`: always(float64(at * 60)),
		stopped: always(1), exitTime: always(float64(at*60 - 90)), stopTook: always(12),
	}}
}

// firing is an alert that must fire from one minute to another. Within three minutes of either end it may or may not.
type firing struct {
	name        string
	from, until int
	label       string // that it must have, if any
}

var scenarios = map[string]struct {
	targets []target
	want    []firing // nothing else may ever fire
}{
	"a healthy pod": {targets: onePod(nil)},
	"a rollout of a StatefulSet": {targets: []target{
		{"db-2", "10.0.0.3", 0, 30, nil}, replacement("db-2", "10.0.1.3", 32),
		{"db-1", "10.0.0.2", 0, 40, nil}, replacement("db-1", "10.0.1.2", 42),
		{"db-0", "10.0.0.1", 0, 50, nil}, replacement("db-0", "10.0.1.1", 52),
	}},
	"a rollout of the only pod":  {targets: []target{{"db-0", "10.0.0.1", 0, 30, nil}, replacement("db-0", "10.0.1.1", 32)}},
	"a rollout with a spare pod": {targets: []target{{"db-a", "10.0.0.1", 0, 40, nil}, replacement("db-b", "10.0.1.1", 30)}},
	"a long rollout that always has a spare pod": {targets: []target{
		{"db-a", "10.0.0.1", 0, 29, nil}, replacement("db-d", "10.0.1.1", 20),
		{"db-b", "10.0.0.2", 0, 38, nil}, replacement("db-e", "10.0.1.2", 29),
		{"db-c", "10.0.0.3", 0, 47, nil}, replacement("db-f", "10.0.1.3", 38),
	}},
	"a rollout at the same address that loses the history": {targets: onePod(map[string]value{
		up: during(30, 33, 0, 1), ready: during(30, 40, 0, 1), checkUp: during(30, 40, 0, 1), running: during(30, 40, 0, 1), starting: during(30, 40, 1, 0),
		failed: step(30, 7, 0), inPlace: step(30, 4, 0),
	})},
	"unready for three minutes": {targets: onePod(map[string]value{ready: during(10, 13, 0, 1), checkUp: during(10, 13, 0, 1)})},
	"unready, and so busy that it misses scrapes": {
		onePod(map[string]value{ready: step(10, 1, 0), checkUp: step(10, 1, 0), up: func(minute int) float64 { return float64(min(1, (minute+1)%4)) }}),
		[]firing{{"CandorUnready", 15, forever, `check="postgres://127.0.0.1:5432"`}},
	},
	"one pod of three is gone": {
		[]target{{"db-0", "10.0.0.1", 0, forever, nil}, {"db-1", "10.0.0.2", 0, forever, nil}, {"db-2", "10.0.0.3", 0, 20, nil}},
		[]firing{{"CandorPodMissing", 30, forever, ""}},
	},
	"one pod of two stays down": {
		append(onePod(nil), target{"db-1", "10.0.0.2", 0, forever, map[string]value{up: step(10, 1, 0)}}),
		[]firing{{"CandorTargetMissing", 15, forever, `instance="10.0.0.2:9770"`}},
	},
	"ready, then unready": {
		onePod(map[string]value{ready: step(10, 1, 0), checkUp: step(10, 1, 0)}),
		[]firing{{"CandorUnready", 15, forever, `check="postgres://127.0.0.1:5432"`}},
	},
	"held for repairs": {targets: onePod(map[string]value{ready: step(10, 1, 0), running: step(10, 1, 0), held: step(10, 0, 1)})},
	"the data directory is lost": {
		onePod(map[string]value{ready: step(10, 1, 0), dataDirUp: step(10, 1, 0)}),
		[]firing{{"CandorDataDirLost", 11, forever, ""}},
	},
	"the disk is nearly full": {onePod(map[string]value{free: always(9)}), []firing{{"CandorDiskFilling", 5, forever, ""}}},
	"the disk will be full in a few hours": {
		onePod(map[string]value{free: func(minute int) float64 { return 39 - float64(minute)/4 }}),
		[]firing{{"CandorDiskFilling", 35, forever, ""}},
	},
	"memory that cannot be reclaimed": {
		onePod(map[string]value{memory: func(minute int) float64 { return min(99, 80+float64(minute)/2) }}),
		[]firing{{"CandorNearMemoryLimit", 30, forever, ""}},
	},
	"a server that takes its memory and keeps it": {targets: onePod(map[string]value{memory: step(10, 40, 95)})},
	"a stop that nears the grace period": {
		onePod(map[string]value{stopTook: step(10, absent, 280), stopped: step(10, absent, 1), exitTime: step(10, absent, 570)}),
		[]firing{{"CandorSlowStop", 10, 70, ""}},
	},
	"a crash that the container survives": {
		onePod(map[string]value{
			failed: step(10, 7, 8), inPlace: step(10, 4, 5), inARow: step(10, 0, 1), exitTime: step(10, absent, 570),
			`candor_last_exit_info{program="pg", reason="failed", cause="crash"}`: step(10, absent, 1),
		}),
		[]firing{{"CandorCrashed", 10, 25, `cause="crash"`}, {"CandorRestartedInPlace", 10, 25, ""}},
	},
	"a state volume that answers late": {targets: onePod(map[string]value{failed: step(2, absent, 7), inPlace: step(2, absent, 4), inARow: step(2, absent, 0)})},
	"two crashes on a new target": {
		onePod(map[string]value{failed: func(minute int) float64 { return 7 + float64(min(minute, 2)) }}),
		[]firing{{"CandorCrashed", 1, 16, ""}},
	},
	"a crash loop on a full disk": {
		onePod(map[string]value{
			failed:   func(minute int) float64 { return float64(7 + minute/5) },
			exitTime: func(minute int) float64 { return float64(minute / 5 * 300) },
			diskFull: step(5, absent, 1),
		}),
		[]firing{{"CandorCrashed", 5, forever, `cause="disk-full"`}, {"CandorCrashLoop", 15, forever, `cause="disk-full"`}},
	},
	"the Java heap runs out": {
		onePod(map[string]value{
			`candor_exits_total{program="pg", reason="oom"}`: step(10, 0, 1), exitTime: step(10, absent, 570),
			`candor_last_exit_info{program="pg", reason="oom", cause="heap-exhausted"}`: step(10, absent, 1),
		}),
		[]firing{{"CandorCrashed", 10, 25, `cause="heap-exhausted"`}, {"CandorOOMKilled", 10, 25, `cause="heap-exhausted"`}},
	},
}

// expectations says, for each minute, that exactly the wanted alerts fire, once each.
func expectations(want []firing) (list []map[string]any) {
	for minute := range minutes + 1 {
		expect := func(query string, count int) {
			list = append(list, map[string]any{
				"expr": "count(" + query + ") or vector(0)", "eval_time": fmt.Sprintf("%dm", minute),
				"exp_samples": []map[string]any{{"labels": "{}", "value": count}},
			})
		}
		var allowed []string
		for _, alert := range want {
			const margin = 3
			if minute >= alert.from-margin && minute <= alert.until+margin {
				allowed = append(allowed, alert.name)
			}
			if minute >= alert.from+margin && minute <= alert.until-margin {
				expect(fmt.Sprintf(`ALERTS{alertstate="firing", alertname=%q}`, alert.name), 1)
				expect(fmt.Sprintf(`ALERTS{alertstate="firing", alertname=%q, %s}`, alert.name, alert.label), 1)
			}
		}
		expect(fmt.Sprintf(`ALERTS{alertstate="firing", alertname!~%q}`, strings.Join(allowed, "|")), 0)
	}
	return list
}

func shippedRules(t *testing.T) string {
	t.Helper()
	rules, err := filepath.Abs("alerts.yml")
	require.NoError(t, err)
	read(t, rules)
	return rules
}

func testRules(t *testing.T, test map[string]any) {
	t.Helper()
	testRulesIn(t, shippedRules(t), test)
}

func testRulesIn(t *testing.T, rules string, test map[string]any) {
	t.Helper()
	testRulesEvery(t, rules, "1m", "1m", test)
}

func testRulesEvery(t *testing.T, rules, sample, evaluation string, test map[string]any) {
	t.Helper()
	test["interval"] = sample
	text, err := yaml.Marshal(map[string]any{"rule_files": []string{rules}, "evaluation_interval": evaluation, "tests": []any{test}})
	require.NoError(t, err)
	promtool(t, "test", "rules", writeTemp(t, string(text)))
}

func inputs(targets []target, labels labeller) (list []map[string]string) {
	for _, tg := range targets {
		list = slices.Concat(list, tg.series(labels))
	}
	return list
}

func TestScenarios(t *testing.T) {
	if container.Race() {
		t.Skip("promtool does all the work, so there is no race to find")
	}
	for discovery, labels := range map[string]labeller{"PodMonitor": podMonitorLabels(t), "plain": plainLabels} {
		for name, scenario := range scenarios {
			t.Run(discovery+"/"+name, func(t *testing.T) {
				t.Parallel()
				testRules(t, map[string]any{"input_series": inputs(scenario.targets, labels), "promql_expr_test": expectations(scenario.want)})
			})
		}
	}
}

func TestTheGracePeriodIsThePodMonitorsOrElseTheDefault(t *testing.T) {
	pod := onePod(map[string]value{stopTook: always(28)})
	testRules(t, map[string]any{"input_series": inputs(pod, podMonitorLabels(t)), "promql_expr_test": expectations(nil)})
	testRules(t, map[string]any{"input_series": inputs(pod, plainLabels), "promql_expr_test": expectations([]firing{{"CandorSlowStop", 0, forever, ""}})})
}

func TestACrashLoopIsToldInWordsThatNeedNoRunningContainer(t *testing.T) {
	labels := podMonitorLabels(t)
	want := map[string]string{"severity": "critical", "program": "pg", "cause": "disk-full"}
	for label := range strings.SplitSeq(labels("db-0", "10.0.0.1"), ", ") {
		name, value, _ := strings.Cut(label, "=")
		want[name] = strings.Trim(value, `"`)
	}
	testRules(t, map[string]any{
		"input_series": inputs(scenarios["a crash loop on a full disk"].targets, labels),
		"alert_rule_test": []any{map[string]any{"eval_time": "20m", "alertname": "CandorCrashLoop", "exp_alerts": []any{map[string]any{
			"exp_labels": want,
			"exp_annotations": map[string]string{
				"runbook_url": runbookURL(t) + "#disk-full",
				"summary":     "pg on db-0 keeps failing (disk-full)",
				"description": "Read candor's last message in `kubectl -n shop describe pod db-0`. " +
					"To keep the container up for repairs without the database, set --hold-file to a path that exists.",
			},
		}}}},
	})
}
