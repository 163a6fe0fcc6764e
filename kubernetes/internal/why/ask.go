package why

import (
	"context"
	"fmt"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/pager"

	"github.com/candor-init/candor/kubernetes/internal/text"
)

const (
	logLines    = 20
	maxLogBytes = 1 << 20
	logTimeout  = 10 * time.Second // the pod's node may be what has failed
)

// Asker asks a cluster. It needs the right to read pods. Events and logs add to the answer, if it may read those.
type Asker struct {
	Client corev1client.CoreV1Interface
	Notes  io.Writer // is told what the answer lacks
}

// Survey looks at every pod of a namespace, or of all if that is empty.
func (a Asker) Survey(ctx context.Context, namespace string) (Survey, error) {
	s := Survey{Namespace: namespace, Pods: []Pod{}}
	events, eventsErr := a.warnings(ctx, namespace, fields.Set{})
	pods := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return a.Client.Pods(namespace).List(ctx, options)
	})
	err := pods.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		pod := object.(*corev1.Pod)
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		s.add(pod, events[name])
		delete(events, name)
		return nil
	})
	if err != nil {
		return s, fmt.Errorf("cannot list pods: %w", err)
	}
	a.noteMissingEvents(eventsErr)
	for _, left := range events {
		if p, found := describeDeleted(left); found {
			s.Pods = append(s.Pods, p)
		}
	}
	s.sort()
	return s, nil
}

// Story tells all that is known of one pod, whether or not it runs candor.
func (a Asker) Story(ctx context.Context, name types.NamespacedName) (Pod, error) {
	pod, err := a.Client.Pods(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return Pod{}, fmt.Errorf("cannot read the pod: %w", err)
	}
	events, eventsErr := a.warnings(ctx, name.Namespace, fields.Set{"involvedObject.name": name.Name})
	a.noteMissingEvents(eventsErr)
	var p Pod
	if err == nil {
		p = describe(pod, events[name])
	} else if gone, found := describeDeleted(events[name]); found {
		p = gone
	} else {
		return Pod{}, fmt.Errorf("there is no pod %q in the namespace %q; leave its name out for a list of the failed pods, and add -A for all namespaces",
			name.Name, name.Namespace)
	}
	for i := range p.Containers {
		a.addLog(ctx, name, &p.Containers[i])
	}
	return p, nil
}

// warnings returns the Events of type Warning about pods, by pod. It adds its own terms to selector.
func (a Asker) warnings(ctx context.Context, namespace string, selector fields.Set) (map[types.NamespacedName][]*corev1.Event, error) {
	selector["type"], selector["involvedObject.kind"] = corev1.EventTypeWarning, "Pod"
	byPod := map[types.NamespacedName][]*corev1.Event{}
	events := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return a.Client.Events(namespace).List(ctx, options)
	})
	return byPod, events.EachListItem(ctx, metav1.ListOptions{FieldSelector: selector.AsSelector().String()}, func(object runtime.Object) error {
		event := object.(*corev1.Event)
		name := types.NamespacedName{Namespace: event.Namespace, Name: event.InvolvedObject.Name}
		byPod[name] = append(byPod[name], event)
		return nil
	})
}

func (a Asker) noteMissingEvents(err error) {
	if err != nil {
		fmt.Fprintf(a.Notes, "Earlier failures and deleted pods are left out, as Events cannot be read: %s\n", text.Line(err.Error()))
	}
}

// addLog adds the end of the failed run's log. That has the server's own words, which candor keeps out of the pod's status.
func (a Asker) addLog(ctx context.Context, pod types.NamespacedName, c *Container) {
	if c.log == nil {
		if c.trouble() != nil {
			c.NoLog = "Kubernetes no longer has that run's log"
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, logTimeout)
	defer cancel()
	c.log.TailLines, c.log.LimitBytes = new(int64(logLines)), new(int64(maxLogBytes))
	result := a.Client.Pods(pod.Namespace).GetLogs(pod.Name, c.log).Do(ctx)
	if err := result.Error(); err != nil {
		c.NoLog = text.Line(err.Error())
	} else if log, _ := result.Raw(); len(log) > 0 {
		c.LastLines = text.Lines(string(log))
	}
}
