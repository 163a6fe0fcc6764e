//go:build k8s && bench

package k8s

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	benchPods     = 10000
	benchEndings  = 1000
	maxWatcherMiB = 100
)

// BenchmarkWatcher is the worst case for the watcher's memory: every pod is a database that has failed, in a workload of its own.
func BenchmarkWatcher(b *testing.B) {
	buildPlugin(b)
	api, crash := startCrashableAPIServer(b)
	api.installChart(b)
	api.addNamespace(b, "many")
	pods, ordinals, want := make([]*madeUpPod, benchPods), make([]int, benchPods), series{}
	exitsOf := func(i int) string { return podExits("many", fmt.Sprint("database-", i), "failed", "disk-full") }
	for i := range ordinals {
		ordinals[i], want[exitsOf(i)] = i, 1
	}
	runInOrder(8, ordinals, func(i int) {
		var err error
		if pods[i], err = api.tryToMakeUpPod("many", fmt.Sprint("database-", i), 0, chartSizedSpec()); assert.NoError(b, err) {
			assert.NoError(b, pods[i].tryToEnd(fullDiskEnding))
		}
	})
	require.False(b, b.Failed())

	began := time.Now()
	w := startWatcher(b, api)
	b.ReportMetric(time.Since(began).Seconds(), "s-to-start")
	w.awaitExits(want)

	// Each ending is the only one that its pod's status shows, so one that is missed is lost.
	began = time.Now()
	for i := range benchEndings {
		time.Sleep(time.Until(began.Add(time.Duration(i) * 55 * time.Second / benchEndings)))
		pods[i%100].end(b, fullDiskEnding)
		want[exitsOf(i%100)]++
		if i%250 == 0 {
			go getFromHost(w.address, "/metrics") //nolint:errcheck // It is only the load of Prometheus's scrapes.
		}
	}
	w.awaitExits(want)
	took := time.Since(began)
	b.ReportMetric(took.Seconds(), "s-for-the-endings")
	assert.LessOrEqual(b, took, time.Minute)
	api.awaitEvents(b, "many", benchPods+benchEndings)

	// With a change that it has not seen before the API server's restart, the watcher has to list all the pods again.
	require.NoError(b, w.Signal(syscall.SIGSTOP))
	crash(func() {})
	pods[0].end(b, fullDiskEnding)
	crash(func() {})
	require.NoError(b, w.Signal(syscall.SIGCONT))
	began = time.Now()
	want[exitsOf(0)]++
	w.awaitExits(want)
	b.ReportMetric(time.Since(began).Seconds(), "s-to-go-on")
	require.Contains(b, w.output(), "too old resource version")
	pods[1].end(b, fullDiskEnding)
	want[exitsOf(1)]++
	w.awaitExits(want)
	api.awaitEvents(b, "many", benchPods+benchEndings+2)

	b.ReportMetric(w.peakMiB(b), "peak-MiB")
	assert.LessOrEqual(b, w.peakMiB(b), float64(maxWatcherMiB))

	began = time.Now()
	require.Len(b, api.whyJSON(b, "-A"), benchPods)
	b.ReportMetric(time.Since(began).Seconds(), "s-for-why")
}

func (p *process) peakMiB(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid))
	require.NoError(b, err)
	peakKiB, err := strconv.ParseFloat(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]), 64)
	require.NoError(b, err)
	return peakKiB / 1024
}

// chartSizedSpec has as many variables as a pod from a public chart. With them and its managed fields, a pod is 8 kB in etcd.
func chartSizedSpec() string {
	var variables []string
	for i := range 40 {
		variables = append(variables, fmt.Sprintf(`{"name": "POSTGRESQL_SETTING_NUMBER_%d", "value": "/opt/postgresql/conf/a-value-of-usual-length"}`, i))
	}
	return `{"containers": [{"name": "db", "image": "db", "env": [` + strings.Join(variables, ",") + `]}]}`
}
