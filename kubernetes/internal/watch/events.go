package watch

import (
	"context"
	"log"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/workqueue"
)

const (
	eventWorkers = 4
	// An Event is tried again for about half an hour: after 1 s, 2 s and so on up to a minute, 35 times.
	maxEventRetries = 35
	// drainTimeout is how long a watcher that is stopping goes on writing the Events that it has queued.
	drainTimeout = 5 * time.Second
)

// eventWriter creates Events in the background, so that a slow API server does not hold up the reading of pods.
// client-go's EventRecorder would not do: it merges and drops Events, and chooses their names.
type eventWriter struct {
	client  corev1client.EventsGetter
	queue   workqueue.TypedRateLimitingInterface[*queuedEvent]
	workers sync.WaitGroup
	abort   context.CancelFunc
}

type queuedEvent struct {
	event   *corev1.Event
	created func() // not called if the Event exists already
}

func startEventWriter(client corev1client.EventsGetter) *eventWriter {
	ctx, abort := context.WithCancel(context.Background())
	backOff := workqueue.NewTypedItemExponentialFailureRateLimiter[*queuedEvent](time.Second, time.Minute)
	w := &eventWriter{client: client, queue: workqueue.NewTypedRateLimitingQueue(backOff), abort: abort}
	for range eventWorkers {
		w.workers.Go(func() {
			for item, closed := w.queue.Get(); !closed; item, closed = w.queue.Get() {
				w.create(ctx, item)
				w.queue.Done(item)
			}
		})
	}
	return w
}

func (w *eventWriter) add(event *corev1.Event, created func()) {
	w.queue.Add(&queuedEvent{event, created})
}

func (w *eventWriter) create(ctx context.Context, item *queuedEvent) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := w.client.Events(item.event.Namespace).Create(ctx, item.event, metav1.CreateOptions{})
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsNotFound(err)
	switch {
	case err == nil:
		item.created()
	case apierrors.IsAlreadyExists(err):
	case !refused && w.queue.NumRequeues(item) < maxEventRetries:
		w.queue.AddRateLimited(item)
		return
	default:
		log.Printf("cannot record the failure of %s/%s as an Event: %v; check that the watcher may create Events there",
			item.event.Namespace, item.event.InvolvedObject.Name, err)
	}
	w.queue.Forget(item)
}

func (w *eventWriter) stop() {
	w.queue.ShutDown()
	defer time.AfterFunc(drainTimeout, w.abort).Stop()
	w.workers.Wait()
}
