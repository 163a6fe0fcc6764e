package why

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Survey is the answer for a namespace or a cluster.
type Survey struct {
	Namespace string // empty for all
	Looked    int    // how many pods there are
	Pods      []Pod  // those in trouble, the most urgent first
	// The other pods that are not ready, so that an empty table does not pass for an all-clear. One may be hung, or have candor in its
	// ENTRYPOINT and a bad setting. Those that may be databases are named, and the rest only counted.
	UnreadyDatabases []string
	UnreadyOthers    int
}

// add takes a pod into the survey if one of its databases has failed, or cannot run.
func (s *Survey) add(pod *corev1.Pod, events []*corev1.Event) {
	s.Looked++
	p := describe(pod, events)
	isDatabase := keepsData(pod) || slices.ContainsFunc(p.Containers, func(c Container) bool { return c.UnderCandor })
	unready := p.down() && pod.DeletionTimestamp == nil
	p.Containers = slices.DeleteFunc(p.Containers, func(c Container) bool { return !c.UnderCandor || c.trouble() == nil })
	switch {
	case isDatabase && (len(p.Containers) > 0 || p.Blocked != nil):
		s.Pods = append(s.Pods, p)
	case isDatabase && unready:
		s.UnreadyDatabases = append(s.UnreadyDatabases, p.Namespace+"/"+p.Name)
	case unready:
		s.UnreadyOthers++
	}
}

// keepsData is the only sign of a database in a pod that has never run, and has candor in its image's ENTRYPOINT.
func keepsData(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "StatefulSet" ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// sort puts the pods that are down now first, and then those that failed last.
func (s *Survey) sort() {
	slices.SortFunc(s.Pods, func(a, b Pod) int {
		if a.down() != b.down() {
			if a.down() {
				return -1
			}
			return 1
		}
		return cmp.Or(b.lastFailure().Compare(a.lastFailure()), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

// down reports whether the pod should be running, and is not.
func (p Pod) down() bool {
	isDown := func(c Container) bool { return c.State != ready && c.State != ended && c.State != deleted }
	return !p.finished && (p.Blocked != nil || slices.ContainsFunc(p.Containers, isDown))
}

func (p Pod) lastFailure() (last time.Time) {
	for _, c := range p.Containers {
		if at := c.trouble().EndedAt; at.After(last) {
			last = at
		}
	}
	return last
}
