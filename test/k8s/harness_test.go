//go:build k8s

package k8s

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

type testCase struct {
	name string
	run  func(*testing.T, *kubenode.Node)
}

// runInOrder starts the jobs in order, with at most limit running. Unlike
// t.Parallel, it can put the slowest first and exceed the host's cores.
func runInOrder[Job any](limit int, jobs []Job, run func(Job)) {
	var running sync.WaitGroup
	slots := make(chan struct{}, limit)
	for _, job := range jobs {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			run(job)
		})
	}
	running.Wait()
}

// testNode is a kind of node, and the cases to run on it.
type testNode struct {
	name        string
	config      kubenode.Config
	casesAtOnce int
	cases       []testCase
}

// run makes a subtest of each case, and boots the node only if -run selects one.
func (n testNode) run(t *testing.T, disk *kubenode.Disk) {
	var (
		boot sync.Once
		node *kubenode.Node
	)
	runInOrder(n.casesAtOnce, n.cases, func(c testCase) {
		t.Run(c.name, func(sub *testing.T) {
			boot.Do(func() { node = disk.Boot(sub, t, n.config) })
			require.NotNil(sub, node, "the node did not boot")
			c.run(sub, node)
		})
	})
}

// pod adds to kubenode.Pod what the tests know about the programs in it.
type pod struct {
	*kubenode.Pod
	t *testing.T
}

// startServing returns once the stand-in database serves in the pod's first container.
func startServing(t *testing.T, node *kubenode.Node, spec *podSpec) pod {
	t.Helper()
	p := pod{node.Start(t, spec), t}
	p.Await("the container to start", func(s kubenode.ContainerStatus) bool { return s.Started || s.RestartCount > 0 })
	p.awaitAnswer(":8080/health", http.StatusOK)
	require.Zero(t, p.Status().RestartCount)
	return p
}

// order tells the stand-in database what to do.
func (p pod) order(path string) {
	p.t.Helper()
	reply, err := p.Get(":8080" + path)
	require.NoError(p.t, err)
	require.Equal(p.t, http.StatusOK, reply.Code)
}

// signal sends a signal from inside the container. It may die with the container, so its exit code says nothing.
func (p pod) signal(name, pid string) { p.Exec("sh", "-c", "kill -"+name+" "+pid) }

func (p pod) awaitAnswer(portAndPath string, code int) (body string) {
	p.t.Helper()
	p.UntilInRun(p.Status().RestartCount, fmt.Sprint(portAndPath, " to answer ", code), func() error {
		reply, err := p.Get(portAndPath)
		body = reply.Text
		if err == nil && reply.Code != code {
			return fmt.Errorf("%d %s", reply.Code, body)
		}
		return err
	})
	return body
}

// awaitReady waits until candor has seen the database serve.
func (p pod) awaitReady() {
	p.t.Helper()
	// The kubelet can publish the pod's address after the container has begun to log.
	p.Await("the container to run", func(s kubenode.ContainerStatus) bool { return s.ContainerID != "" })
	_, err := p.Get(":9770/readyz")
	require.NoError(p.t, err, "candor listens before its program starts")
	p.awaitAnswer(":9770/readyz", http.StatusOK)
}

// ending is what a pod's status has to show of a container that ended.
type ending struct {
	code    int
	reason  string // regular expressions
	message string
}

const (
	noMessage = `^$`
	// containerd 1.6 loses the label when it handles the exit before the kernel's OOM event.
	oomKilled = `OOMKilled|Error`
)

// expectRestart waits for the container with that restart count, and checks how the one before it ended.
func (p pod) expectRestart(count int, want ending) {
	p.t.Helper()
	status := p.Await(fmt.Sprint("restart ", count), func(s kubenode.ContainerStatus) bool {
		return s.RestartCount > count || s.RestartCount == count && s.State.Running != nil
	})
	require.Equal(p.t, count, status.RestartCount, "restartCount")
	p.expectLastState(status, want)
}

func (p pod) expectLastState(status kubenode.ContainerStatus, want ending) {
	p.t.Helper()
	last := status.LastState.Terminated
	require.NotNil(p.t, last, "lastState")
	p.t.Logf("restartCount %d, exit code %d, %s, %q", status.RestartCount, last.ExitCode, last.Reason, last.Message)
	require.Equal(p.t, want.code, last.ExitCode, "exit code")
	require.Regexp(p.t, "^("+want.reason+")$", last.Reason, "reason")
	require.Regexp(p.t, want.message, strings.TrimSpace(last.Message), "message")
}

// expectCrashLoop waits until at least that many containers have ended, and checks the last.
func (p pod) expectCrashLoop(count int, want ending) {
	p.t.Helper()
	p.expectLastState(p.Await("a crash loop", func(s kubenode.ContainerStatus) bool {
		return s.RestartCount >= count && s.LastState.Terminated != nil
	}), want)
}

func (p pod) expectNoRestart() {
	p.t.Helper()
	status := p.Status()
	p.t.Logf("restartCount %d, running %t", status.RestartCount, status.State.Running != nil)
	require.Zero(p.t, status.RestartCount, "restartCount")
	require.NotNil(p.t, status.State.Running, "state")
	require.Nil(p.t, status.LastState.Terminated, "lastState")
}

// series maps a metric, with its labels as the text format has them, to its value.
type series map[string]float64

func (p pod) scrape() (series, error) { return parseSeries(p.Get(":9770/metrics")) }

// parseSeries takes the outcome of a request for /metrics.
func parseSeries(reply kubenode.Reply, err error) (series, error) {
	if err != nil || reply.Code != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("status %d", reply.Code), err)
	}
	all := series{}
	for line := range strings.Lines(reply.Text) {
		if strings.HasPrefix(line, "candor_") {
			space := strings.LastIndex(line, " ")
			if all[line[:space]], err = strconv.ParseFloat(strings.TrimSpace(line[space:]), 64); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}

// lacks names a wanted value that the scrape does not have.
func (got series) lacks(want series) error {
	for name, value := range want {
		if found, ok := got[name]; !ok {
			return fmt.Errorf("%s is not in %v", name, got)
		} else if found != value {
			return fmt.Errorf("%s is %v, want %v", name, found, value)
		}
	}
	return nil
}

// awaitMetrics returns the first scrape with the wanted values.
func (p pod) awaitMetrics(want series) (got series) {
	p.t.Helper()
	p.UntilInRun(p.Status().RestartCount, "the metrics", func() (err error) {
		got, err = p.scrape()
		if err != nil {
			return err
		}
		return got.lacks(want)
	})
	return got
}

// expectMetrics also requires that no other exit was counted.
func (p pod) expectMetrics(want series) {
	p.t.Helper()
	for name, value := range p.awaitMetrics(want) {
		if strings.HasPrefix(name, "candor_exits_total") {
			require.Equal(p.t, want[name], value, name)
		}
	}
}

const (
	oomKills          = "candor_oom_kills_total"
	containerRestarts = `candor_restarts_total{program="db",scope="container"}`
	lastExitCode      = `candor_last_exit_code{program="db"}`
)

func exits(reason string) string { return `candor_exits_total{program="db",reason="` + reason + `"}` }

func lastUnreported(cause string) string {
	return `candor_last_exit_info{cause="` + cause + `",program="db",reason="unreported",signal=""}`
}

// expectFailure checks that the first container's status and the second's metrics tell of the same failure.
func (p pod) expectFailure(reason string, code int, message string) {
	p.t.Helper()
	p.expectRestart(1, ending{code, "Error", "^candor: " + reason + ": .*" + message})
	p.expectMetrics(series{exits(reason): 1, containerRestarts: 1, lastExitCode: float64(code), oomKills: 0})
}

// expectStopped is the same for a clean stop, which does not count as a restart.
func (p pod) expectStopped() {
	p.t.Helper()
	p.expectRestart(1, ending{0, "Completed", "^candor: stopped: "})
	p.expectMetrics(series{exits("stopped"): 1, containerRestarts: 0, lastExitCode: 0, oomKills: 0})
}

// expectRecovery waits for the container that ends a crash loop, and checks that it counts as the kubelet does.
func (p pod) expectRecovery(reason string, code int) {
	p.t.Helper()
	failures := float64(p.Await("a container that serves", func(s kubenode.ContainerStatus) bool {
		return strings.Contains(p.Log(s.RestartCount), "db: serving")
	}).RestartCount)
	p.awaitAnswer(":9770/readyz", http.StatusOK)
	got := p.awaitMetrics(series{exits(reason): failures, lastExitCode: float64(code)})
	require.Equal(p.t, failures, got[containerRestarts], containerRestarts)
}
