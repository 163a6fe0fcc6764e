package ending

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

const (
	// EventReason marks the Events that record failures.
	EventReason = "DatabaseFailed"
	// eventAnnotation holds the Failure as JSON, so that `why` can tell of it after the pod has gone.
	eventAnnotation = "candor/failure"
)

// Failure is an ending that was not clean, with where in its pod it happened.
type Failure struct {
	Workload  string `json:"workload"`
	Container string `json:"container"`
	Ending
}

// Event returns the Event that records the failure. Its name follows from the ending, so the API server refuses a second one.
func (f Failure) Event(pod *corev1.Pod) *corev1.Event {
	suffix := "." + string(f.ID)
	prefix := strings.TrimRight(pod.Name[:min(len(pod.Name), validation.DNS1123SubdomainMaxLength-len(suffix))], ".-")
	list := "containers"
	if slices.ContainsFunc(pod.Spec.InitContainers, func(c corev1.Container) bool { return c.Name == f.Container }) {
		list = "initContainers"
	}
	annotation, _ := json.Marshal(f) // fails only for a year past 9999, which the API server does not store
	return &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: prefix + suffix, Annotations: map[string]string{eventAnnotation: string(annotation)},
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			FieldPath: fmt.Sprintf("spec.%s{%s}", list, f.Container),
		},
		Type: corev1.EventTypeWarning, Reason: EventReason, Message: text.Line(f.Summary() + ": " + f.Message),
		Source: corev1.EventSource{Component: "candor"},
		Count:  1, FirstTimestamp: metav1.NewTime(f.EndedAt), LastTimestamp: metav1.NewTime(f.EndedAt),
	}
}

// FromEvent returns the failure that an Event records, if it does. Many may write Events, so it trusts none of the text.
func FromEvent(event *corev1.Event) (Failure, bool) {
	var f Failure
	err := json.Unmarshal([]byte(event.Annotations[eventAnnotation]), &f)
	if err != nil || event.Reason != EventReason || !f.Reason.known() || !f.Reason.Failure() {
		return Failure{}, false
	}
	f.Workload, f.Container, f.Message = text.Line(f.Workload), text.Line(f.Container), text.Line(f.Message)
	f.ID, f.Cause = ID(text.Line(string(f.ID))), f.Cause.orNone()
	return f, true
}
