package why

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-init/candor/kubernetes/internal/ending"
	"github.com/candor-init/candor/kubernetes/internal/text"
)

// describe joins a pod's status and its Events. The Events also tell of failures that the status has lost, and of earlier pods of that name.
func describe(pod *corev1.Pod, events []*corev1.Event) Pod {
	p := Pod{Namespace: pod.Namespace, Name: pod.Name, Workload: ending.Workload(pod), Node: text.Line(pod.Spec.NodeName)}
	p.finished = pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	for _, event := range events {
		// The scheduler's Events outlast the trouble that they tell of. While that lasts, the pod's status has it too.
		if event.InvolvedObject.UID == pod.UID && event.Reason != ending.EventReason && event.Reason != "FailedScheduling" {
			p.Warnings = append(p.Warnings, Warning{text.Line(event.Reason), text.Line(event.Message), timeOf(event)})
		}
	}
	slices.SortStableFunc(p.Warnings, func(a, b Warning) int { return b.At.Compare(a.At) })
	p.Blocked = obstacleOf(pod, p.Warnings)
	for _, c := range ending.Containers(pod) {
		p.Containers = append(p.Containers, p.describeContainer(c))
	}
	p.addRecorded(events)
	return p
}

func (p Pod) describeContainer(c ending.Container) Container {
	container := Container{Name: c.Name, UnderCandor: c.UnderCandor, State: stateOf(c.Status, p.finished), Restarts: c.Status.RestartCount}
	for _, e := range c.Endings {
		if e.Reason.Failure() {
			container.Failures = slices.Insert(container.Failures, 0, e)
		}
	}
	// One clean restart proves nothing: a node's reboot or a change of image makes one too.
	probeFails := slices.ContainsFunc(p.Warnings, func(w Warning) bool { return fatalProbe.MatchString(w.Message) })
	looping := container.State == crashLoop || probeFails && container.Restarts > 1
	if last := len(c.Endings) - 1; looping && last >= 0 && !c.Endings[last].Reason.Failure() {
		container.CleanLoop = &c.Endings[last]
	}
	if e := container.trouble(); e != nil {
		present := c.Status.State.Terminated
		container.log = &corev1.PodLogOptions{Container: c.Name, Previous: present == nil || !present.FinishedAt.Time.Equal(e.EndedAt)}
	}
	return container
}

// fatalProbe matches the kubelet's warning of a probe for which it restarts a container.
var fatalProbe = regexp.MustCompile(`^(Liveness|Startup) probe failed`)

// describeDeleted tells of a pod of which only Events are left. It returns false if none of them records a failure.
func describeDeleted(events []*corev1.Event) (p Pod, found bool) {
	p.finished = true
	p.addRecorded(events)
	return p, len(p.Containers) > 0
}

// addRecorded adds the failures that the watcher has recorded, and then the advice on each container.
func (p *Pod) addRecorded(events []*corev1.Event) {
	for _, event := range events {
		failure, found := ending.FromEvent(event)
		if !found {
			continue
		}
		p.Namespace, p.Name, p.Workload = event.Namespace, text.Line(event.InvolvedObject.Name), cmp.Or(p.Workload, failure.Workload)
		i := slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == failure.Container })
		if i < 0 {
			i, p.Containers = len(p.Containers), append(p.Containers, Container{Name: failure.Container, State: deleted})
		}
		c := &p.Containers[i]
		c.UnderCandor = true
		if !slices.ContainsFunc(c.Failures, func(e ending.Ending) bool { return e.ID == failure.ID }) {
			c.Failures = append(c.Failures, failure.Ending)
		}
	}
	for i := range p.Containers {
		c := &p.Containers[i]
		slices.SortStableFunc(c.Failures, func(a, b ending.Ending) int { return b.EndedAt.Compare(a.EndedAt) })
		c.Failures = append([]ending.Ending{}, c.Failures...) // not null in JSON
		switch e := c.trouble(); {
		case c.CleanLoop != nil:
			c.Next = cleanLoopAdvice
		case e != nil:
			c.Next, c.Runbook, c.LastLines = e.Advice(), e.RunbookURL(), e.Quoted
		}
	}
}

const cleanLoopAdvice = "It ends cleanly, and Kubernetes keeps restarting it. Look in the pod's warnings for a liveness or start-up probe " +
	"that fails. If there is none, its command may not be a server."

func stateOf(status corev1.ContainerStatus, podFinished bool) State {
	switch state := status.State; {
	case state.Running != nil && status.Ready:
		return ready
	case state.Running != nil:
		return notReady
	case state.Terminated != nil && (podFinished || status.Ready): // an init container is ready once it has succeeded
		return ended
	case state.Terminated != nil:
		return exited
	case state.Waiting != nil && state.Waiting.Reason != "":
		return State(text.Line(state.Waiting.Reason))
	}
	return pending
}

// timeOf returns when an Event last happened. Events of the older and of the newer API keep that in different fields.
func timeOf(event *corev1.Event) time.Time {
	if event.Series != nil {
		return event.Series.LastObservedTime.UTC()
	}
	return cmp.Or(event.LastTimestamp, metav1.Time(event.EventTime), event.CreationTimestamp).UTC()
}
