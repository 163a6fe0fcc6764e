//go:build k8s

// Package k8s tests what Kubernetes shows of a container that candor runs. See docs/guides/kubernetes.md.
package k8s

import (
	"runtime"
	"testing"

	"github.com/candor-init/candor/test/k8s/internal/kubenode"
)

// TestTheMainJob holds the cases that CI runs. It is not parallel, so that its guest comes before TestNode's.
func TestTheMainJob(t *testing.T) {
	cases := []testCase{{"liveness-kill", livenessKill}, {"crash", crash}, {"clean-stop", cleanStop}, {"main-oom", groupOOM("/leak-fast")}}
	testNode{"v2", kubenode.Config{OwnClock: true}, len(cases), cases}.run(t, newSmallDisk(t))
}

func TestNode(t *testing.T) {
	t.Parallel()
	// Six at once hide the kubelet's waits without starving the guest's CPU.
	const casesAtOnce = 6
	// On these two the kernel kills one process, not the container.
	singleKills := []testCase{
		{"main-oom", mainOOM},
		{"worker-oom", workerOOM},
		{"wrapper-hides-oom", wrapperHidesOOM},
		{"on-oom-report", reportedOOM},
	}
	// The slowest nodes and cases go first, so that the others fill their waits.
	nodes := []testNode{
		{"v2", kubenode.Config{OwnClock: true}, casesAtOnce, []testCase{
			{"statefulset-example", statefulSetExample},
			{"injected-example", injectedExample},
			{"startup-probe-kill", startupProbeKill},
			{"emptied-volume", emptiedVolume},
			{"overrun-grace-period", overrunGracePeriod},
			{"hung-volume", hungVolume},
			{"frozen-state-dir", frozenStateDir},
			{"strimzi-liveness-kill", strimziLivenessKill},
			{"locked-down-pod", lockedDownPod},
			{"crash-at-start", crashAtStart},
			{"crash-under-a-loop", crashUnderALoop},
			{"inside-term", insideTerm},
			{"stop-at-memory-redis", growingRedisIsSaved},
			{"stop-at-memory-steady", steadyServerIsLeftAlone},
			{"neighbour-oom", neighbourOOM},
			{"worker-oom", groupOOM("/leak-fast-in-worker")},
		}},
		{"v2-other-inits", kubenode.Config{OwnClock: true}, casesAtOnce, append(operatorCases(), []testCase{
			{"crash-at-start-supervisord", crashAtStartUnderSupervisord},
			{"crash-supervisord", crashUnderSupervisord},
			{"inside-term-supervisord", insideTermUnderSupervisord},
			{"clean-stop-supervisord", cleanStopUnder(underSupervisord)},
			{"liveness-kill-supervisord", livenessKillUnder(underSupervisord)},
			{"worker-oom-supervisord", groupOOMUnder(underSupervisord)},
			{"crash-at-start-tini", crashAtStartUnderTini},
			{"liveness-kill-tini", livenessKillUnder(underTini)},
			{"crash-tini", crashUnderTini},
			{"inside-term-tini", insideTermUnderTini},
			{"clean-stop-tini", cleanStopUnder(underTini)},
			{"worker-oom-tini", groupOOMUnder(underTini)},
		}...)},
		{"v2-single-kill", kubenode.Config{OwnClock: true, Kubelet: []string{"singleProcessOOMKill: true"}}, casesAtOnce, append([]testCase{
			{"worker-oom-supervisord", workerOOMUnder(underSupervisord)},
			{"worker-oom-tini", workerOOMUnder(underTini)},
		}, singleKills...)},
		{"v2-usual-back-off", kubenode.Config{OwnClock: true, UsualBackOff: true}, 1, []testCase{{"crash-loop-alert", crashLoopAlert}}},
		{"v1", kubenode.Config{OwnClock: true, CgroupV1: true}, casesAtOnce, singleKills},
	}
	disk := newDisk(t)
	runInOrder(runtime.GOMAXPROCS(0), nodes, func(node testNode) {
		t.Run(node.name, func(t *testing.T) { node.run(t, disk) })
	})
}
