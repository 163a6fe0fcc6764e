package why

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

// Obstacle is what keeps a pod from running at all, in the words of the scheduler or the kubelet. No candor has seen it.
type Obstacle struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Next    string `json:"next"`
}

func newObstacle(reason, message, next string) *Obstacle {
	return &Obstacle{text.Line(reason), text.Line(message), next}
}

// obstacleOf returns nil for a pod that runs, or that is only on its way. warnings are newest first.
func obstacleOf(pod *corev1.Pod, warnings []Warning) *Obstacle {
	if pod.Status.Phase == corev1.PodFailed && pod.Status.Reason != "" { // such as Evicted
		return newObstacle(pod.Status.Reason, pod.Status.Message, "Kubernetes ended the pod. See kubectl describe node, and the pod's own limits.")
	}
	conditions := map[corev1.PodConditionType]corev1.PodCondition{}
	for _, condition := range pod.Status.Conditions {
		conditions[condition.Type] = condition
	}
	if scheduled := conditions[corev1.PodScheduled]; scheduled.Status == corev1.ConditionFalse {
		return newObstacle(scheduled.Reason, scheduled.Message,
			"Give the pod what the scheduler waits for. If that is a claim, see kubectl get pvc,pv first: a new claim gets an empty volume.")
	}
	// When a node falls silent, its pods are marked as not ready, and the rest of their status stays as the kubelet left it.
	if conditions[corev1.PodReady].Status == corev1.ConditionFalse && conditions[corev1.ContainersReady].Status == corev1.ConditionTrue &&
		len(pod.Spec.ReadinessGates) == 0 {
		return newObstacle("NodeNotReady", "its node "+pod.Spec.NodeName+" has probably stopped reporting, so its containers' states are out of date",
			"See kubectl describe node. The database may still be running there, so do not delete the pod by force until the node is off.")
	}
	if conditions[corev1.PodInitialized].Status != corev1.ConditionTrue {
		if obstacle := failedInit(pod); obstacle != nil {
			return obstacle
		}
	}
	return kubeletsObstacle(pod, warnings)
}

// failedInit finds an init container that has failed, and not succeeded since.
func failedInit(pod *corev1.Pod) *Obstacle {
	for _, status := range pod.Status.InitContainerStatuses {
		if last := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); last != nil && last.ExitCode != 0 && !status.Ready {
			return newObstacle("InitFailed", fmt.Sprintf("init container %s exited with code %d", status.Name, last.ExitCode),
				"The database does not start until that container succeeds. The pod's story has the end of its log.")
		}
	}
	return nil
}

// setupWarnings are the reasons of the kubelet's Events when it cannot prepare a pod. Only those Events tell of it.
var setupWarnings = []string{"FailedAttachVolume", "FailedMount", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady"}

// kubeletsObstacle finds what keeps the kubelet from starting a container.
func kubeletsObstacle(pod *corev1.Pod, warnings []Warning) *Obstacle {
	prepared := pod.Status.Phase != corev1.PodPending
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		prepared = prepared || waiting == nil || status.RestartCount > 0
		// A crash loop shows in the container's own endings.
		if waiting != nil && !slices.Contains([]State{"", "ContainerCreating", "PodInitializing", crashLoop}, State(waiting.Reason)) {
			return newObstacle(waiting.Reason, "container "+status.Name+": "+waiting.Message,
				"Provide the image, Secret or ConfigMap that it names, or correct the pod. The kubelet keeps trying.")
		}
	}
	if i := slices.IndexFunc(warnings, func(w Warning) bool { return slices.Contains(setupWarnings, w.Reason) }); i >= 0 && !prepared {
		return newObstacle(warnings[i].Reason, warnings[i].Message, "If this lasts, look at the volume or the node's network, as it says.")
	}
	return nil
}
