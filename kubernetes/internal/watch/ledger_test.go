package watch

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ended is the state of a container's run of that number. Every run ends within the same second.
func ended(run int) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ContainerID: fmt.Sprint(run), ExitCode: 1, Message: "candor: failed: x [program=db]",
	}}
}

func podWith(state, last corev1.ContainerState) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "orders", UID: "1"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "db"}}},
		Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "db", State: state, LastTerminationState: last}}},
	}
}

var alive corev1.ContainerState

func TestEachEndingIsNewOnceHoweverTheKubeletReportsIt(t *testing.T) {
	const runs = 500
	random, l, news := rand.New(rand.NewPCG(1, 2)), newLedger(), 0
	l.observe(podWith(alive, ended(0)))
	for run := 1; run <= runs; run++ {
		// The ending as the state, as the last state, lost to garbage collection, and a stale status: some of these, in any order.
		forms := []*corev1.Pod{podWith(ended(run), ended(run-1)), podWith(alive, ended(run)), podWith(alive, alive), podWith(alive, ended(run-1))}
		news += len(l.observe(forms[random.IntN(2)]))
		for range random.IntN(5) {
			news += len(l.observe(forms[random.IntN(len(forms))]))
		}
		require.Equal(t, run, news)
	}
	require.Len(t, l.pods[nameOf(podWith(alive, alive))].containers[0].seen, rememberedEndings)
}

func TestAContainerStaysUnderCandorWhenItsMessagesStop(t *testing.T) {
	l, silent := newLedger(), corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 2}}
	require.Empty(t, newLedger().observe(podWith(alive, silent)))
	require.Len(t, l.observe(podWith(alive, ended(1))), 1)
	require.Len(t, l.observe(podWith(alive, silent)), 1)
}

func TestACounterOutlivesItsWorkloadByAnHour(t *testing.T) {
	l, pod, now := newLedger(), podWith(alive, ended(1)), time.Unix(0, 0)
	l.count(l.observe(pod)[0].series, now)
	now = now.Add(100 * time.Hour)
	l.expireCounters(now)
	l.forgetPod(nameOf(pod))
	l.expireCounters(now.Add(59 * time.Minute))
	require.Len(t, l.counters, 1)
	l.expireCounters(now.Add(61 * time.Minute))
	require.Empty(t, l.counters)
	require.Empty(t, l.pods)
}
