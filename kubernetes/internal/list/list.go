// Package list says of each database container in a cluster which candor it runs, or why it has none.
package list

import (
	"context"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	admissionclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/candor-init/candor/kubernetes/internal/ending"
	"github.com/candor-init/candor/kubernetes/internal/inject"
	"github.com/candor-init/candor/kubernetes/internal/text"
)

// Lister asks a cluster. It needs the right to list pods. Namespaces, Events and webhooks make its reasons more exact, if it may read those.
type Lister struct {
	Client    corev1client.CoreV1Interface
	Webhooks  admissionclient.MutatingWebhookConfigurationInterface
	ReadImage func(spec *corev1.PodSpec, image string) (inject.ImageCommand, error)
	Notes     io.Writer // is told what the answer lacks
}

// List looks at every pod of a namespace, or of all if that is empty.
func (l Lister) List(ctx context.Context, namespace string) (Listing, error) {
	// Reading images takes longer than the API server keeps a listing open, so the pods are read first.
	pods, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return l.Client.Pods(namespace).List(ctx, options)
	}).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
	if err != nil {
		return Listing{}, fmt.Errorf("cannot list pods: %w", err)
	}
	listing, cluster := Listing{Namespace: namespace}, l.survey(ctx, namespace)
	err = meta.EachListItem(pods, func(object runtime.Object) error {
		l.add(&listing, object.(*corev1.Pod), cluster)
		return ctx.Err()
	})
	return listing, err
}

// add repeats the webhook's decision, which gives every reason that lies in the pod itself.
func (l Lister) add(listing *Listing, pod *corev1.Pod, cluster surroundings) {
	_, findings := inject.Inject(&corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}, inject.Options{
		LimitRanges: func() []corev1.LimitRange { return nil },
		ReadImage: func(image string) (inject.ImageCommand, error) {
			command, err := l.ReadImage(&pod.Spec, image)
			if err != nil {
				listing.Unread = addOnce(listing.Unread, image)
			}
			return command, err
		},
	})
	before := len(listing.Rows)
	row := func(container, candor, why string) {
		listing.Rows = append(listing.Rows, Row{pod.Namespace, pod.Name, container, text.Line(candor), text.Line(why)})
	}
	specs := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for i, c := range ending.Containers(pod) {
		at := slices.IndexFunc(findings, func(f inject.Finding) bool { return f.Container == c.Name })
		switch {
		case inject.Mounted(&specs[i]):
			row(c.Name, inject.InstalledImage(&pod.Spec), "")
		case c.HasReported || at >= 0 && findings[at].Outcome == inject.Present:
			row(c.Name, "its own", "")
		case at < 0:
		case findings[at].Outcome == inject.Added || findings[at].Outcome == inject.Unreadable:
			row(c.Name, none, cluster.whyNot(pod))
		default:
			row(c.Name, none, findings[at].Why)
		}
	}
	if i := slices.IndexFunc(findings, func(f inject.Finding) bool { return f.Container == "" }); i >= 0 {
		row("-", none, findings[i].Why)
	}
	if len(listing.Rows) == before {
		listing.OtherPods++
		listing.OtherWorkloads = addOnce(listing.OtherWorkloads, pod.Namespace+"/"+ending.Workload(pod))
	}
}

func addOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
