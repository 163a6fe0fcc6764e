package ending

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

// Container is one of a pod's containers, or init containers, as the pod's status shows it.
type Container struct {
	Name   string
	Status corev1.ContainerStatus // empty until the kubelet has reported
	// UnderCandor means that the pod shows it to run candor. A candor in the image's ENTRYPOINT may show only at its first ending.
	UnderCandor bool
	// HasReported means that its status has a message of candor's.
	HasReported bool
	// Endings has at most two, oldest first: a status holds only the present state and the one before it.
	Endings []Ending
}

// Containers returns all the containers of a pod.
func Containers(pod *corev1.Pod) (all []Container) {
	statuses := slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
	for _, spec := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		c := Container{Name: spec.Name}
		if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == spec.Name }); i >= 0 {
			c.Status = statuses[i]
		}
		states := []*corev1.ContainerStateTerminated{c.Status.LastTerminationState.Terminated, c.Status.State.Terminated}
		c.HasReported = slices.ContainsFunc(states, hasCandorsLine)
		c.UnderCandor = namesCandor(spec) || c.HasReported
		for _, state := range states {
			if e, found := fromState(pod, c.Name, state, c.UnderCandor); found {
				c.Endings = append(c.Endings, e)
			}
		}
		all = append(all, c)
	}
	return all
}

func namesCandor(spec corev1.Container) bool {
	return len(spec.Command) > 0 && path.Base(spec.Command[0]) == "candor" ||
		slices.ContainsFunc(spec.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, "CANDOR_") })
}

func hasCandorsLine(state *corev1.ContainerStateTerminated) bool {
	return state != nil && ownLine.MatchString(state.Message)
}

// scheduledTime ends the name of a CronJob's Job. It counts the minutes since 1970.
var scheduledTime = regexp.MustCompile(`-\d{8}$`)

// Workload returns the name that a pod shares with its replicas and its successors: that of its StatefulSet, Deployment, CronJob or
// other controller. It goes by the pod alone, since the watcher may read nothing else.
func Workload(pod *corev1.Pod) string {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case owner == nil || owner.Kind == "Node": // a Node owns its static pods
		return cmp.Or(strings.TrimRight(pod.GenerateName, "-"), pod.Name)
	case owner.Kind == "ReplicaSet":
		return text.Line(strings.TrimSuffix(owner.Name, "-"+pod.Labels["pod-template-hash"]))
	case owner.Kind == "Job":
		return text.Line(scheduledTime.ReplaceAllString(owner.Name, ""))
	}
	return text.Line(owner.Name)
}
