package why

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// statefulPod has a claim, the init container "init" and the containers "db" and "exporter".
func statefulPod(t *testing.T, name, status string) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, UID: "1"}}
	require.NoError(t, json.Unmarshal([]byte(`{"status": `+status+`, "spec": {"volumes": [{"persistentVolumeClaim": {}}],
		"initContainers": [{"name": "init"}], "containers": [{"name": "db"}, {"name": "exporter"}]}}`), pod))
	return pod
}

func warning(reason, message string, age time.Duration) *corev1.Event {
	return &corev1.Event{InvolvedObject: corev1.ObjectReference{UID: "1"}, Reason: reason, Message: message, LastTimestamp: metav1.NewTime(now.Add(-age))}
}

func failedAt(clock string) string {
	return `{"terminated": {"exitCode": 1, "finishedAt": "2030-01-01T` + clock + `:00Z", "startedAt": "2030-01-01T08:00:00Z",
		"message": "candor: failed: db exited. [program=db cause=locked]\n| its last line"}}`
}

func TestWhatBlocksAPod(t *testing.T) {
	waiting := func(phase, list, name, reason string) string {
		return `{"phase": "` + phase + `", "` + list + `": [{"name": "` + name + `", "state": {"waiting": {"reason": "` + reason + `"}}}]}`
	}
	creating := waiting("Pending", "containerStatuses", "db", "ContainerCreating")
	for _, c := range []struct {
		status string
		events []*corev1.Event
		want   string
	}{
		{`{"phase": "Failed", "reason": "Evicted"}`, nil, "Evicted"},
		{`{"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}`, nil, "Unschedulable"},
		{`{"conditions": [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "True"}]}`, nil, "NodeNotReady"},
		{`{"conditions": [{"type": "Ready", "status": "False"}, {"type": "ContainersReady", "status": "False"}]}`, nil, ""},
		{waiting("Running", "containerStatuses", "db", "ImagePullBackOff"), nil, "ImagePullBackOff"},
		{`{"phase": "Failed", "initContainerStatuses": [{"name": "init", "state": ` + failedAt("11:00") + `}]}`, nil, "InitFailed"},
		{`{"initContainerStatuses": [{"name": "init", "state": {"running": {}}, "lastState": ` + failedAt("11:00") + `}]}`, nil, "InitFailed"},
		{`{"initContainerStatuses": [{"name": "init", "state": {"terminated": {}}, "lastState": ` + failedAt("11:00") + `}]}`, nil, ""},
		{waiting("Running", "containerStatuses", "exporter", "CrashLoopBackOff"), nil, ""},
		{creating, nil, ""},
		{creating, []*corev1.Event{warning("FailedScheduling", "", time.Minute)}, ""},
		{creating, []*corev1.Event{warning("FailedMount", "", time.Hour), warning("DNSConfigForming", "", time.Minute)}, "FailedMount"},
		{`{"phase": "Pending", "initContainerStatuses": [{"state": {"running": {}}}]}`, []*corev1.Event{warning("FailedMount", "", time.Minute)}, ""},
	} {
		got := ""
		if blocked := describe(statefulPod(t, "a", c.status), c.events).Blocked; blocked != nil {
			got = blocked.Reason
		}
		require.Equal(t, c.want, got, c.status)
	}
}

func TestTheTableHasWhatIsDownFirst(t *testing.T) {
	var s Survey
	s.add(statefulPod(t, "recovered", `{"containerStatuses": [{"name": "db", "restartCount": 1, "ready": true, "state": {"running": {}},
		"lastState": `+failedAt("11:55")+`}]}`), nil)
	s.add(statefulPod(t, "down", `{"containerStatuses": [{"name": "db", "restartCount": 7, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
		"lastState": `+failedAt("11:00")+`}, {"name": "exporter", "state": {"terminated": {"exitCode": 1}}}]}`), nil)
	s.add(statefulPod(t, "no-candor", `{"containerStatuses": [{"name": "db", "state": {"terminated": {"exitCode": 1}}}]}`), nil)
	s.add(statefulPod(t, "evicted", `{"phase": "Failed", "reason": "Evicted", "message": "The node was low on memory."}`), nil)
	web := statefulPod(t, "web", `{"conditions": [{"type": "PodScheduled", "status": "False"}]}`)
	web.Spec.Volumes = nil
	s.add(web, nil)
	s.sort()
	require.Equal(t, `NAMESPACE   POD         CONTAINER   NOW                REASON    CAUSE    FAILURES   RESTARTS   LAST
shop        down        db          CrashLoopBackOff   failed    locked   1+         7          60m ago
shop        recovered   db          Ready              failed    locked   1          1          5m ago
shop        evicted     -           Ended              Evicted   -        -          -          -

Kubernetes says:
  shop/evicted: The node was low on memory.

What to do:
  locked: Find the other server that uses this data directory, and let it stop. Do not remove the lock file while it may run.
  Evicted: Kubernetes ended the pod. See kubectl describe node, and the pod's own limits.

For a pod's whole story: kubectl candor why -n NAMESPACE POD
`, s.Table(now))
	require.Contains(t, s.Footnote(), ": 2 pods, including shop/no-candor. ")
}

func TestCleanStopsAreTroubleOnlyInALoop(t *testing.T) {
	table := func(status string, events ...*corev1.Event) string {
		var s Survey
		s.add(statefulPod(t, "a", `{"containerStatuses": [{"name": "db", `+status+`,
			"lastState": {"terminated": {"message": "candor: stopped: db stopped. [program=db]"}}}]}`), events)
		return s.Table(now)
	}
	const running = `"restartCount": 3, "ready": true, "state": {"running": {}}`
	require.Regexp(t, `(?s)CrashLoopBackOff +stopped +- +0 +3 .*start-up probe`, table(`"restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}`))
	require.Regexp(t, `Ready +stopped `, table(running, warning("Unhealthy", "Liveness probe failed: no answer", time.Minute)))
	require.Contains(t, table(running, warning("Unhealthy", "Readiness probe failed: no answer", time.Minute)), "No database")
	require.Contains(t, table(running), "No database")
}

func TestTheStoryReadsTheLogOfTheRunThatFailed(t *testing.T) {
	previous := func(states string) bool {
		return describe(statefulPod(t, "a", `{"containerStatuses": [{"name": "db", `+states+`}]}`), nil).Containers[1].log.Previous
	}
	require.True(t, previous(`"state": {"running": {}}, "lastState": `+failedAt("11:00")))
	require.True(t, previous(`"state": {"terminated": {"finishedAt": "2030-01-01T11:30:00Z"}}, "lastState": `+failedAt("11:00")))
	require.False(t, previous(`"state": `+failedAt("11:30")+`, "lastState": `+failedAt("11:00")))
}

func TestTheStory(t *testing.T) {
	pod := statefulPod(t, "a", `{"containerStatuses": [{"name": "db", "restartCount": 1, "state": `+failedAt("11:30")+`, "lastState": `+failedAt("11:00")+`}]}`)
	pod.Spec.InitContainers, pod.Spec.Containers = nil, pod.Spec.Containers[:1]
	require.Equal(t, `Pod:        shop/a
Workload:   a
Warnings:   31m ago, Unhealthy: probe failed: Next: `+"\ufffd"+`[2J

Container:  db
Now:        Exited, after 1 restart
Failed:     30m ago (2030-01-01T11:30:00Z), after a run of 3h30m, with exit code 1
Reason:     failed
Cause:      locked
Message:    db exited.
Earlier:    60m ago, failed (locked)
Last lines: | its last line
Next:       Find the other server that uses this data directory, and let it stop. Do not remove the lock file while it may run.
Runbook:    https://github.com/candor-init/candor/blob/main/docs/runbook.md#locked
`, describe(pod, []*corev1.Event{warning("Unhealthy", "probe failed:\nNext: \x1b[2J", 31*time.Minute)}).Story(now))
}
