//go:build k8s && torture

package k8s

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

func TestTortureNode(t *testing.T) {
	testNode{
		config:      kubenode.Config{CPUs: 2, Kubelet: []string{"singleProcessOOMKill: true", "podPidsLimit: 128"}},
		casesAtOnce: 1, // each upsets the whole node
		cases: []testCase{
			{"fork-bomb", direct.forkBomb},
			{"fork-bomb-wrapped-and-watched", wrappedAndWatched.forkBomb},
			{"memory-pressure", direct.memoryPressure},
			{"memory-pressure-wrapped-and-watched", wrappedAndWatched.memoryPressure},
			{"clock-jumps", clockJumps},
		},
	}.run(t, newDisk(t))
}

// launch is the end of candor's command line.
type launch []string

var (
	direct = launch{"--", "db"}
	// This shell would die of a TERM and leave the server running, so a clean stop shows that candor has passed it by.
	wrappedAndWatched = launch{"--watch-output", "on", "--server", "db", "--", "sh", "-c", "db; exit $?"}
)

func (l launch) start(t *testing.T, node *kubenode.Node, flags ...string) pod {
	p := startServing(t, node, underCandor(slices.Concat(flags, []string{"--live", healthURL}, l)...).probeLiveness(candorPort, "/livez", 1))
	p.awaitReady()
	return p
}

// requireAnswers wants every route to answer at the first attempt, also when asked many times at once.
func (p pod) requireAnswers() {
	p.t.Helper()
	routes := []string{"/livez", "/readyz", "/startupz", "/status", "/metrics"}
	const rounds = 4
	results := make(chan error, rounds*len(routes))
	for i := range cap(results) {
		go func() {
			route := routes[i%len(routes)]
			reply, err := p.Get(":9770" + route)
			if err == nil && reply.Code != http.StatusOK {
				err = fmt.Errorf("%s: %d %s", route, reply.Code, reply.Text)
			}
			results <- err
		}()
	}
	for range cap(results) {
		require.NoError(p.t, <-results)
	}
}

// cgroupEvents sums one counter in the node's files that match a glob.
func cgroupEvents(t *testing.T, node *kubenode.Node, glob, name string) (sum int) {
	for _, match := range regexp.MustCompile(`(?m)^`+name+` (\d+)$`).FindAllStringSubmatch(node.Read(t, glob), -1) {
		count, err := strconv.Atoi(match[1])
		require.NoError(t, err)
		sum += count
	}
	return sum
}

func (l launch) forkBomb(t *testing.T, node *kubenode.Node) {
	p := l.start(t, node)
	p.order("/bomb")
	kubenode.Await(t, "5,000 forks to be refused at the limit", func() error {
		p.requireAnswers()
		if refused := cgroupEvents(t, node, p.Cgroup()+"/*/pids.events", "max"); refused < 5000 {
			return fmt.Errorf("only %d", refused)
		}
		return nil
	})
	require.Positive(t, p.awaitMetrics(nil)["candor_orphans_reaped_total"])
	p.expectNoRestart()

	// The bomb ignores TERM. Killing such leftovers does not change the reason.
	p.RequestStop()
	p.expectStopped()
	require.Contains(t, p.Log(0), "db: flushed")
}

func (l launch) memoryPressure(t *testing.T, node *kubenode.Node) {
	p := l.start(t, node, "--on-oom", "report")
	p.order("/press")
	kubenode.Await(t, "the pressure to end", func() error {
		p.requireAnswers()
		if !strings.Contains(p.Log(0), "db: pressure over") {
			return fmt.Errorf("log: %s", p.Log(0))
		}
		return nil
	})
	workers := strings.Count(p.Log(0), "worker ended: signal: killed")
	require.Positive(t, workers)
	require.Equal(t, workers, cgroupEvents(t, node, p.Cgroup()+"/memory.events", "oom_kill"), "only workers were killed")
	p.expectMetrics(series{oomKills: float64(workers)})
	p.expectNoRestart()
	t.Logf("%d workers were killed", workers)

	p.RequestStop()
	p.expectRestart(1, ending{0, "OOMKilled", "^candor: stopped: "})
}

func clockJumps(t *testing.T, node *kubenode.Node) {
	const step = 20 * time.Second
	jump := func(by time.Duration) {
		node.Shell(t, `date -s @$(($(date +%s) + $1))`, strconv.Itoa(int(by.Seconds())))
	}
	p := startServing(t, node, underCandor("--stop-signal", "TERM,20s,INT,20s,HUP", "--stop-timeout", "1h", "--", "db", "-ignore-stop"))
	// The database tells the time by its monotonic clock.
	arrival := func(signal string) time.Duration {
		at, err := time.ParseDuration(p.AwaitLog(0, "db: got signal "+signal+` at (\S+) s`)[1] + "s")
		require.NoError(t, err)
		return at
	}

	p.RequestStop()
	first := arrival("15")
	jump(24 * time.Hour) // past every deadline, by the wall clock
	require.NotContains(t, p.Log(0), "db: got signal 2 ", "the jump falls within the first step")
	second := arrival("2")
	require.Greater(t, second-first, step/2, "the jump forward cut the step short")

	jump(-48 * time.Hour) // by the wall clock, the next step is now two days away
	require.NotContains(t, p.Log(0), "db: got signal 1 ", "the jump falls within the second step")
	require.Greater(t, arrival("1")-second, step/2)

	jump(24 * time.Hour) // the kubelet sorts containers by the wall clock
	p.order("/exit/0")
	p.expectStopped()
}
