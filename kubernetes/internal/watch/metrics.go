package watch

import "github.com/prometheus/client_golang/prometheus"

var (
	exitsTotal = prometheus.NewDesc("candor_pod_exits_total", "Endings of containers under candor, since the watcher started.",
		[]string{"namespace", "workload", "container", "reason", "cause"}, nil)
	lastExitInfo = prometheus.NewDesc("candor_pod_last_exit_info", "The reason and cause of a container's last ending.",
		[]string{"namespace", "pod", "container", "reason", "cause"}, nil)
	lastExitTime = prometheus.NewDesc("candor_pod_last_exit_timestamp_seconds", "The time of a container's last ending.",
		[]string{"namespace", "pod", "container"}, nil)
)

// Describe and Collect make the ledger a prometheus.Collector.
func (l *ledger) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- exitsTotal
	descriptions <- lastExitInfo
	descriptions <- lastExitTime
}

func (l *ledger) Collect(metrics chan<- prometheus.Metric) {
	l.lock.Lock()
	defer l.lock.Unlock()
	for s, c := range l.counters {
		metrics <- prometheus.MustNewConstMetric(exitsTotal, prometheus.CounterValue, float64(c.total),
			s.workload.namespace, s.workload.name, s.container, string(s.reason), string(s.cause))
	}
	for name, pod := range l.pods {
		for _, c := range pod.containers {
			metrics <- prometheus.MustNewConstMetric(lastExitInfo, prometheus.GaugeValue, 1,
				name.Namespace, name.Name, c.name, string(c.reason), string(c.cause))
			if !c.endedAt.IsZero() {
				metrics <- prometheus.MustNewConstMetric(lastExitTime, prometheus.GaugeValue, float64(c.endedAt.Unix()),
					name.Namespace, name.Name, c.name)
			}
		}
	}
}
