package watch

import (
	"fmt"
	"net/http"
	"slices"
)

// This file writes Prometheus's text format itself. Prometheus's client builds every series as an object for each scrape, and
// 10,000 pods make 30,000 series. Label values are printable text, of which %q escapes just what the format asks for.

// family is one metric. Each of its samples is the part of a line after the name.
type family struct {
	name, kind, help string
	samples          []string
}

func (w *watcher) serveMetrics(response http.ResponseWriter, _ *http.Request) {
	w.everScraped.Store(true)
	w.unscraped.Store(false)
	up := " 0"
	if w.up.Load() {
		up = " 1"
	}
	response.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	for _, f := range append(w.ledger.families(),
		family{"candor_watcher_up", "gauge", "1 while the watcher can read pods.", []string{up}},
		// The rules tell by this time that the counters have begun anew, even if one is back at its old value.
		family{"candor_watcher_start_time_seconds", "gauge", "When the watcher started.", []string{fmt.Sprint(" ", w.started.Unix())}},
	) {
		fmt.Fprintf(response, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", f.name, f.help, f.kind)
		slices.Sort(f.samples)
		for _, sample := range f.samples {
			fmt.Fprint(response, f.name, sample, "\n")
		}
	}
}

// families is a copy, so that a slow scraper does not hold the lock.
func (l *ledger) families() []family {
	l.lock.Lock()
	defer l.lock.Unlock()
	var totals, lastExits, lastTimes []string
	for s, c := range l.counters {
		totals = append(totals, fmt.Sprintf("{cause=%q,container=%q,namespace=%q,reason=%q,workload=%q} %d",
			s.cause, s.container, s.workload.namespace, s.reason, s.workload.name, c.total))
	}
	for name, pod := range l.pods {
		for _, c := range pod.containers {
			where := fmt.Sprintf("container=%q,namespace=%q,pod=%q", c.name, name.Namespace, name.Name)
			lastExits = append(lastExits, fmt.Sprintf("{cause=%q,%s,reason=%q} 1", c.cause, where, c.reason))
			if !c.endedAt.IsZero() {
				lastTimes = append(lastTimes, fmt.Sprintf("{%s} %d", where, c.endedAt.Unix()))
			}
		}
	}
	return []family{
		{"candor_pod_exits_total", "counter", "Endings of containers under candor, since the watcher started.", totals},
		{"candor_pod_last_exit_info", "gauge", "The reason and cause of a container's last ending.", lastExits},
		{"candor_pod_last_exit_timestamp_seconds", "gauge", "The time of a container's last ending.", lastTimes},
	}
}
