package why

import (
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
			"Give the pod what the scheduler misses. For a claim, see kubectl get pvc,pv first: a new claim gets an empty volume.")
	}
	// When a node falls silent, its pods are marked as not ready, and the rest of their status stays as the kubelet left it.
	if conditions[corev1.PodReady].Status == corev1.ConditionFalse && conditions[corev1.ContainersReady].Status == corev1.ConditionTrue &&
		len(pod.Spec.ReadinessGates) == 0 {
		return newObstacle("NodeNotReady", "its node "+pod.Spec.NodeName+" has probably stopped reporting, so its containers' states are out of date",
			"See kubectl describe node. The database may still be running there, so do not delete the pod by force until the node is off.")
	}
	isPending := pod.Status.Phase == corev1.PodPending
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := status.State.Waiting
		if waiting == nil || slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, waiting.Reason) {
			continue
		}
		// A crash loop shows in the container's own failures. But an init container's keeps the pod pending, and the database down.
		if waiting.Reason != "CrashLoopBackOff" || isPending {
			return newObstacle(waiting.Reason, "container "+status.Name+": "+waiting.Message,
				"Fix that container, or the image, Secret or ConfigMap that it needs. The kubelet keeps trying.")
		}
	}
	// Only Events tell of a volume that cannot be attached or mounted.
	if isPending && len(warnings) > 0 {
		return newObstacle(warnings[0].Reason, warnings[0].Message, "If this lasts, look at the volume or the node that it names.")
	}
	return nil
}
