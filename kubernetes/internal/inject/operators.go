package inject

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// row is for a container of an operator's pod, in which a manager stands between the container and the database.
type row struct {
	label     string // the pod has this label: KEY=VALUE, or KEY for any value
	container string
	image     string // the image's name contains this
	skip      string // why the container is better off without candor
	recipe
}

// livenessURL stands for what the container's httpGet liveness probe asks. With no such probe, the setting is left out.
const livenessURL = "LIVENESS_URL"

var strimziOperator = settings{"oom-codes": "3", "watch-output": "on", "live": livenessURL, "check-interval": "2s"}

// rows are tried in order. docs/guides/operators.md gives the reasons for each.
var rows = []row{
	{label: "app.kubernetes.io/managed-by=scylla-operator", container: "scylla", recipe: recipe{
		replace: "/usr/bin/supervisord",
		settings: settings{
			"name": "scylla", "main": "scylla", "on-exit-zero": "fail", "watch-output": "on", "pre-stop": "none",
			"ready": "http://localhost:8080/healthz", "start-timeout": "385s",
			"live": "http://localhost:10000/system/uptime_ms", "check-timeout": "30s",
		},
	}},
	{label: "strimzi.io/kind=Kafka", container: "kafka", recipe: recipe{
		replace: "/usr/bin/tini", keepCommand: true,
		settings: settings{"preset": "kafka", "ready": "exec:/opt/kafka/kafka_readiness.sh", "live": "exec:/opt/kafka/kafka_readiness.sh"},
	}},
	{label: "strimzi.io/kind=Kafka", container: "user-operator", recipe: recipe{
		replace: "/usr/bin/tini", keepCommand: true, settings: strimziOperator.with(settings{"name": "user-operator"}),
	}},
	{label: "strimzi.io/kind=Kafka", container: "topic-operator", recipe: recipe{
		replace: "/usr/bin/tini", keepCommand: true, settings: strimziOperator.with(settings{"name": "topic-operator"}),
	}},
	{label: "app.kubernetes.io/managed-by=cass-operator", container: "cassandra", image: "dse-",
		skip: "a DSE image has no /tini for candor to replace"},
	{label: "app.kubernetes.io/managed-by=cass-operator", container: "cassandra", recipe: recipe{
		replace: "/tini", keepCommand: true,
		settings: settings{
			"preset": "cassandra", "pid-file": "/tmp/cassandra.pid", "pre-stop": "none", "exit-map": "stopped=0", "live": livenessURL,
			"state-dir": "/var/lib/cassandra/candor", "server-log": "/var/log/cassandra/system.log",
		},
	}},
	{label: "foundationdb.org/fdb-process-group-id", container: "foundationdb", recipe: recipe{
		settings: settings{"name": "fdb-monitor", "preset": "none", "on-exit-zero": "fail", "on-oom": "report"},
	}},
	{label: "cnpg.io/podRole=instance", container: "postgres", recipe: recipe{
		settings: settings{"preset": "postgres", "stop-signal": "TERM", "on-exit-zero": "pass", "log-format": "json"},
	}},
}

// operatorRow returns the row for a container, or nil.
func operatorRow(pod *corev1.PodTemplateSpec, c *corev1.Container) *row {
	for i, r := range rows {
		key, want, hasValue := strings.Cut(r.label, "=")
		got, hasLabel := pod.Labels[key]
		if hasLabel && (got == want || !hasValue) && c.Name == r.container && strings.Contains(c.Image, r.image) {
			return &rows[i]
		}
	}
	return nil
}

// livenessURLOf returns the URL of a container's liveness probe, or "" if candor cannot repeat that probe.
func livenessURLOf(c *corev1.Container) string {
	if c.LivenessProbe == nil || c.LivenessProbe.HTTPGet == nil {
		return ""
	}
	get := c.LivenessProbe.HTTPGet
	port := get.Port.IntVal
	for _, p := range c.Ports {
		if get.Port.Type == intstr.String && p.Name == get.Port.StrVal {
			port = p.ContainerPort
		}
	}
	if port == 0 || get.Host != "" || len(get.HTTPHeaders) > 0 {
		return ""
	}
	scheme := "http"
	if get.Scheme == corev1.URISchemeHTTPS {
		scheme = "https"
	}
	return fmt.Sprintf("%s://localhost:%d/%s", scheme, port, strings.TrimPrefix(get.Path, "/"))
}
