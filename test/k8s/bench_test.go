//go:build k8s && bench

package k8s

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

const (
	// probedPods run at once, so that their probes stand out from the node's own work.
	probedPods = 3
	rounds     = 3
)

// BenchmarkProbedPods compares what two ways of probing Postgres cost the whole node.
func BenchmarkProbedPods(b *testing.B) {
	node := newDisk(b).Boot(b, b, kubenode.Config{})
	underTini, isReady := []string{"tini"}, probe{Exec: execAction{[]string{"pg_isready", "-h", "127.0.0.1", "-U", "postgres"}}}
	underCandor := []string{"candor", "--listen", ":9770", "--state-dir", "/state"}
	route := func(path string) probe { return probe{Get: httpGet{candorPort, path}} }
	overHTTP := postgresUnder(underCandor).probed(route("/livez"), route("/readyz"))

	// The kubelet's own work varies by a third of what candor adds, so the two take turns and their medians count.
	var candorRounds, unprobedRounds []float64
	for range rounds {
		candorRounds = append(candorRounds, nodeCPU(b, node, "candor", overHTTP))
		unprobedRounds = append(unprobedRounds, nodeCPU(b, node, "unprobed", postgresUnder(underTini)))
	}
	withCandor, unprobed := median(candorRounds), median(unprobedRounds)
	withExec := nodeCPU(b, node, "exec", postgresUnder(underTini).probed(isReady, isReady))

	const bound = 0.1
	ratio, verdict := (withCandor-unprobed)/(withExec-unprobed), "met"
	require.Greater(b, withExec, unprobed, "exec probes cost nothing, so the measurement is not working")
	if ratio > bound {
		verdict = "MISSED"
		b.Fail()
	}
	fmt.Printf("the node's CPU with %d Postgres pods, %% of a core\n    no probes %.3g   candor and httpGet %.3g   tini and exec %.3g\n", probedPods, unprobed, withCandor, withExec)
	fmt.Printf("    by round: no probes %.3g   candor and httpGet %.3g\n", unprobedRounds, candorRounds)
	fmt.Printf("    candor's share of what exec probes add: %.3g, bound %.3g: %s\n", ratio, bound, verdict)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func postgresUnder(init []string) *podSpec {
	const script = `if [ ! -d /data/pg ]; then mkdir /data/pg; tar -x -f /empty-cluster.tar -C /data/pg; chmod 700 /data/pg; fi
		exec postgres -D /data/pg -k /scratch -c autovacuum=off -c shared_buffers=16MB`
	spec := newSpec("candor-postgres:dev", slices.Concat(init, []string{"--", "sh", "-ec", script})...)
	spec.db().Env = []variable{{"PGDATA", "/data/pg"}}
	spec.db().SecurityContext = json.RawMessage(`{"runAsUser":999,"runAsGroup":999}`)
	return spec
}

// probed has the periods of the example StatefulSet. A slow start does not fail the liveness probe.
func (s *podSpec) probed(live, ready probe) *podSpec {
	live.Period, live.Timeout, live.Failures = 10, 60, 100
	ready.Period, ready.Timeout, ready.Failures = 5, 60, 1
	s.db().Liveness, s.db().Readiness = &live, &ready
	return s
}

// nodeCPU returns the percentage of a core that the node uses while it runs such pods.
// It measures for two minutes, the period at which Go collects an idle daemon's garbage. A shorter round would get that work by chance.
func nodeCPU(b *testing.B, node *kubenode.Node, name string, spec *podSpec) (percent float64) {
	require.True(b, b.Run(name, func(b *testing.B) {
		var pods []*kubenode.Pod
		for i := range probedPods {
			dir := fmt.Sprint("/data", i) // Unpacking a cluster is slow, so each kind of pod takes over the last one's.
			node.Shell(b, `mkdir -p -m 777 "$1"`, dir)
			pods = append(pods, node.Start(b, spec.fromNode("data", dir)))
		}
		for _, p := range pods {
			p.AwaitLog(0, "ready to accept connections")
			p.Await("readiness", func(s kubenode.ContainerStatus) bool { return s.Ready })
		}
		node.Shell(b, "sync") // Or the kernel would write out the unpacked clusters during the first round, and add to its cost.
		time.Sleep(10 * time.Second)
		before, began := busyTime(b, node), time.Now()
		time.Sleep(2 * time.Minute)
		percent = 100 * float64(busyTime(b, node)-before) / float64(time.Since(began))
		for _, p := range pods {
			status := p.Status()
			require.True(b, status.Ready && status.RestartCount == 0, "a probe failed")
		}
	}))
	kubenode.Await(b, "the pods to go", func() error {
		if left := node.Shell(b, "ls -A /run/containerd/runc/k8s.io"); left != "" {
			return fmt.Errorf("left: %s", left)
		}
		return nil
	})
	return percent
}

// busyTime is the scheduler's own account. /proc/stat samples at each tick, and so misses short work that a timer starts.
func busyTime(b *testing.B, node *kubenode.Node) time.Duration {
	const runTimeField = 7
	fields := strings.Fields(node.Shell(b, "grep ^cpu0 /proc/schedstat"))
	require.Greater(b, len(fields), runTimeField)
	nanoseconds, err := strconv.ParseInt(fields[runTimeField], 10, 64)
	require.NoError(b, err)
	return time.Duration(nanoseconds)
}
