package list

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/candor-init/candor/kubernetes/internal/inject"
	"github.com/candor-init/candor/kubernetes/internal/text"
	"github.com/candor-init/candor/kubernetes/internal/webhook"
)

// surroundings is what lies outside a pod, and may have kept it from getting candor. What could not be read counts as in order.
type surroundings struct {
	noWebhook  bool
	unlabelled map[string]bool                          // by namespace
	refusals   map[corev1.ObjectReference]*corev1.Event // the latest for each subject, which has only its kind, namespace and name
}

func (l Lister) survey(ctx context.Context, namespace string) surroundings {
	s := surroundings{unlabelled: map[string]bool{}, refusals: map[corev1.ObjectReference]*corev1.Event{}}
	note := func(err error) bool {
		if err != nil {
			fmt.Fprintf(l.Notes, "Some reasons may be missing: %s\n", text.Line(err.Error()))
		}
		return err == nil
	}
	if webhooks, err := l.Webhooks.List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=candor"}); note(err) {
		s.noWebhook = len(webhooks.Items) == 0
	}
	if namespaces, err := l.namespaces(ctx, namespace); note(err) {
		for _, n := range namespaces {
			s.unlabelled[n.Name] = n.Labels[inject.Label] != inject.Enabled
		}
	}
	if events, err := l.Client.Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=" + webhook.SkippedReason}); note(err) {
		slices.SortFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
		for i, event := range events.Items {
			s.refusals[byName(&event.InvolvedObject)] = &events.Items[i]
		}
	}
	return s
}

// namespaces gets a single namespace by its name, which whoever may view that namespace may do.
func (l Lister) namespaces(ctx context.Context, name string) ([]corev1.Namespace, error) {
	if name == "" {
		all, err := l.Client.Namespaces().List(ctx, metav1.ListOptions{})
		return all.Items, err
	}
	one, err := l.Client.Namespaces().Get(ctx, name, metav1.GetOptions{})
	return []corev1.Namespace{*one}, err
}

func byName(r *corev1.ObjectReference) corev1.ObjectReference {
	return corev1.ObjectReference{Kind: r.Kind, Namespace: r.Namespace, Name: r.Name}
}

// whyNot is for a container that the webhook would inject, if it can read its image.
func (s surroundings) whyNot(pod *corev1.Pod) string {
	refusal := s.refusals[byName(webhook.Subject(pod.Namespace, &pod.ObjectMeta))]
	switch {
	case s.noWebhook:
		return "the webhook is not installed; install the chart, or use kubectl candor inject"
	case s.unlabelled[pod.Namespace]:
		return fmt.Sprintf("its namespace is not labelled; run kubectl label namespace %s %s=%s --overwrite, and replace the pod",
			pod.Namespace, inject.Label, inject.Enabled)
	case refusal != nil:
		return "the webhook said: " + refusal.Message
	}
	return "it was created before the webhook or the label, or while the webhook or a registry was down; replace the pod"
}
