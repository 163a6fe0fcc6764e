package ending

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

const (
	diskFull   = "candor: failed: postgres exited. Exit code 1. [program=postgres cause=disk-full]\n"
	stopped    = "candor: stopped: postgres stopped. [program=postgres]\n"
	unreported = "candor: unreported: killed. [program=postgres]\n"
	whileStop  = "candor: unreported: killed. [program=postgres cause=killed-while-stopping]\n"
)

func endedPod(spec corev1.Container, code int32, reason, message string) *corev1.Pod {
	spec.Name = "db"
	state := &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: message, FinishedAt: metav1.Unix(1700000000, 0)}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders-0", UID: "1"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{spec}},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "db", State: corev1.ContainerState{Terminated: state}}}},
	}
}

func TestTheReasonAndCause(t *testing.T) {
	for _, c := range []struct {
		name                  string
		code                  int32
		reason, message, want string
	}{
		{"a failure", 1, "Error", diskFull, "failed (disk-full)"},
		{"a stop", 0, "Completed", stopped, "stopped"},
		{"--exit-map hides the code", 0, "Completed", diskFull, "failed (disk-full)"},
		{"a group OOM kill", 137, "OOMKilled", unreported, "oom"},
		{"a group OOM kill in a stop", 137, "OOMKilled", whileStop, "oom"},
		{"an OOM kill that candor could not see", 137, "OOMKilled", "candor: signaled: KILL. [program=db]", "oom"},
		{"an OOM kill with no message", 137, "OOMKilled", "", "oom"},
		{"a full heap", 137, "OOMKilled", "candor: oom: x [program=kafka cause=heap-exhausted]", "oom (heap-exhausted)"},
		{"a stop, long after an OOM kill", 0, "OOMKilled", stopped, "stopped"},
		{"a full disk, long after an OOM kill", 1, "OOMKilled", diskFull, "failed (disk-full)"},
		{"an overrun grace period", 137, "Error", whileStop, "unreported (killed-while-stopping)"},
		{"a node's reboot", 255, "Unknown", unreported, "unreported"},
		{"the program's text around it", 1, "Error", "oops\n" + diskFull + "more [program=x cause=crash]", "failed (disk-full)"},
		{"a quote like the labels", 1, "Error", "candor: failed: It said: [program=x cause=crash]. [program=db]", "failed"},
		{"a last line like candor's", 1, "Error", diskFull + "| " + stopped, "failed (disk-full)"},
		{"cut short by the kubelet", 1, "Error", diskFull[:70], "failed"},
		{"carriage returns", 1, "Error", strings.ReplaceAll(diskFull, "\n", "\r\n"), "failed (disk-full)"},
		{"more labels", 1, "Error", "candor: failed: x [program=a%20b new=1 cause=crash newer=2]", "failed (crash)"},
		{"an unknown cause", 1, "Error", "candor: failed: x [program=db cause=new]", "failed"},
		{"an unknown reason", 1, "Error", "candor: new: x [program=db cause=crash]", "failed (crash)"},
		{"an unknown reason for a success", 0, "Completed", "candor: new: x [program=db]", ""},
		{"a bad setting", 125, "Error", "", "failed (bad-config)"},
		{"no such command", 128, "StartError", "exec: not found", "spawn-failed"},
		{"candor install", 0, "Completed", "", ""},
		{"a waiting pod is deleted", 137, "ContainerStatusUnknown", "The container could not be located", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := ""
			for _, e := range Containers(endedPod(corev1.Container{Command: []string{"candor"}}, c.code, c.reason, c.message))[0].Endings {
				got += e.Summary()
			}
			require.Equal(t, c.want, got)
		})
	}
}

func TestWhichContainersAreUnderCandor(t *testing.T) {
	under := func(spec corev1.Container, message string) bool {
		return Containers(endedPod(spec, 1, "Error", message))[0].UnderCandor
	}
	require.True(t, under(corev1.Container{}, diskFull))
	require.True(t, under(corev1.Container{Command: []string{"/opt/bin/candor", "--", "db"}}, ""))
	require.True(t, under(corev1.Container{Env: []corev1.EnvVar{{Name: "CANDOR_PRESET"}}}, ""))
	require.False(t, under(corev1.Container{Command: []string{"/kubectl-candor", "watch"}}, "cannot reach candor: failed: x"))
	require.False(t, under(corev1.Container{Command: []string{"psql", "-U", "candor"}}, ""))
}

func TestWorkload(t *testing.T) {
	for _, c := range []struct{ kind, owner, generateName, want string }{
		{"StatefulSet", "pg-15", "pg-15-", "pg-15"},
		{"ReplicaSet", "redis-7d9c5b6f4", "redis-7d9c5b6f4-", "redis"},
		{"ReplicaSet", "by-hand", "by-hand-", "by-hand"},
		{"Job", "backup-29461320", "backup-29461320-", "backup"},
		{"Job", "migrate-2", "migrate-2-", "migrate-2"},
		{"StrimziPodSet", "kafka", "", "kafka"},
		{"Node", "node-1", "", "the-pod"},
		{"", "", "try-", "try"},
		{"", "", "", "the-pod"},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: "the-pod", GenerateName: c.generateName, Labels: map[string]string{"pod-template-hash": "7d9c5b6f4"},
			OwnerReferences: []metav1.OwnerReference{{Kind: c.kind, Name: c.owner, Controller: new(c.kind != "")}},
		}}
		require.Equal(t, c.want, Workload(pod), c)
	}
}

func TestAnEventHasTheFailureButNotTheContainersOwnText(t *testing.T) {
	for _, message := range []string{diskFull + "| password=hunter2", "password=hunter2"} {
		pod := endedPod(corev1.Container{}, 1, "Error", message)
		pod.Name = strings.Repeat("a", 235) + "-." + strings.Repeat("b", 16)
		failure := Failure{"orders", "db", Containers(pod)[0].Endings[0]}
		require.Equal(t, []string{"password=hunter2"}, failure.Quoted)
		event := failure.Event(pod)
		require.NotContains(t, event.String(), "hunter2")
		require.Empty(t, validation.IsDNS1123Subdomain(event.Name))

		read, found := FromEvent(event)
		failure.Quoted = nil
		require.True(t, found)
		require.Equal(t, failure, read)
		require.Equal(t, time.Unix(1700000000, 0).UTC(), read.EndedAt)
	}
}

// The runbook is held to the PID 1's own lists by a test in its module.
func TestTheVocabularyIsTheRunbooks(t *testing.T) {
	page, err := os.ReadFile("../../../docs/runbook.md")
	require.NoError(t, err)
	entries := func(section string) (names []string) {
		_, rest, _ := strings.Cut(string(page), "\n## "+section+"\n")
		rest, _, _ = strings.Cut(rest, "\n## ")
		for _, match := range regexp.MustCompile("### `(.+)`").FindAllStringSubmatch(rest, -1) {
			names = append(names, match[1])
		}
		return names
	}
	require.ElementsMatch(t, entries("Reasons"), keys(adviceByReason))
	require.ElementsMatch(t, entries("Causes"), keys(adviceByCause))
}

func keys[Word ~string](table map[Word]string) (words []string) {
	for _, word := range slices.Sorted(maps.Keys(table)) {
		words = append(words, string(word))
	}
	return words
}

func requireHarmless(t *testing.T, e Ending) {
	require.Contains(t, adviceByReason, e.Reason)
	require.Equal(t, e.Cause, e.Cause.orNone())
	for _, line := range append(e.Quoted, e.Message, string(e.ID)) {
		require.Equal(t, text.Line(line), line)
	}
}

func FuzzMessage(f *testing.F) {
	f.Add(diskFull+"| \x1b[2J\n| two", "Error")
	f.Add("candor: x: \r [program= cause=\x00]", "OOMKilled")
	f.Add("candor: unreported: ", "OOMKilled")
	f.Fuzz(func(t *testing.T, message, reason string) {
		for _, e := range Containers(endedPod(corev1.Container{}, 1, reason, message))[0].Endings {
			requireHarmless(t, e)
		}
	})
}

func FuzzEvent(f *testing.F) {
	f.Add(`{"reason": "oom", "cause": "x", "message": "\u001b", "container": "a\tb", "id": "\n", "Quoted": ["\u001b"]}`)
	f.Add(`{"reason": "x"}`)
	f.Fuzz(func(t *testing.T, annotation string) {
		event := &corev1.Event{Reason: EventReason, ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{eventAnnotation: annotation}}}
		if failure, found := FromEvent(event); found {
			requireHarmless(t, failure.Ending)
			require.Equal(t, text.Line(failure.Container), failure.Container)
		}
	})
}
