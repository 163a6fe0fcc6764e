package watch

import (
	"context"
	"errors"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	apiwatch "k8s.io/apimachinery/pkg/watch"
)

// This file lists and then watches pods, as an informer does. An informer would not do: on a cluster that cannot stream lists it
// holds every pod in memory at once, and it does not say when it has lost the API server.

const (
	pageSize       = 100
	requestTimeout = time.Minute
	watchDuration  = 5 * time.Minute // after which the API server ends a watch, and the next one goes on from there
	retryDelay     = time.Second
	relistDelay    = 5 * time.Second // a list costs the API server far more than a watch
)

// resourceVersion is a position in the API server's stream of changes. It is empty when the pods have to be listed anew.
type resourceVersion string

// list passes every pod to visit, and returns the position from which to watch.
func (w *watcher) list(ctx context.Context, visit func(*corev1.Pod)) (resourceVersion, error) {
	listed := map[types.NamespacedName]bool{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		page, err := w.pods.List(ctx, options)
		cancel()
		if err != nil {
			return "", err
		}
		for i := range page.Items {
			listed[nameOf(&page.Items[i])] = true
			visit(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			w.ledger.keepOnly(listed)
			return resourceVersion(page.ResourceVersion), nil
		}
	}
}

// follow reads changes until ctx ends. After an error it goes on from the same position if it can, so that it misses nothing.
func (w *watcher) follow(ctx context.Context, position resourceVersion) {
	for {
		var err error
		listing := position == ""
		if listing {
			position, err = w.list(ctx, w.countEndings)
		} else {
			position, err = w.watch(ctx, position)
		}
		w.ledger.expireCounters(time.Now())
		var delay time.Duration
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			continue
		case listing:
			delay = relistDelay
		case position == "": // Until the list is made, a pod could fail and be deleted unseen.
			log.Printf("listing all pods again: %v", err)
			continue
		default:
			delay = retryDelay
		}
		if w.up.Swap(false) {
			log.Printf("cannot read pods: %v; trying again until it works", err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
	}
}

// watch reads one watch to its end, and returns the position that it reached.
func (w *watcher) watch(ctx context.Context, position resourceVersion) (resourceVersion, error) {
	ctx, cancel := context.WithTimeout(ctx, watchDuration+requestTimeout)
	defer cancel()
	changes, err := w.pods.Watch(ctx, metav1.ListOptions{
		ResourceVersion: string(position), AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchDuration.Seconds())),
	})
	if err != nil {
		return afterError(position, err)
	}
	defer changes.Stop()
	// client-go gives an empty watch, and no error, when the connection times out or is cut. So only one that lasts shows success.
	lasted := time.AfterFunc(retryDelay, func() {
		if !w.up.Swap(true) {
			log.Print("reading pods again")
		}
	})
	defer lasted.Stop()
	for change := range changes.ResultChan() {
		pod, isPod := change.Object.(*corev1.Pod)
		if !isPod {
			return afterError(position, apierrors.FromObject(change.Object))
		}
		position = resourceVersion(pod.ResourceVersion)
		if change.Type != apiwatch.Bookmark {
			w.countEndings(pod)
		}
		if change.Type == apiwatch.Deleted {
			w.ledger.forgetPod(nameOf(pod))
		}
	}
	if lasted.Stop() {
		return position, errors.New("the API server ended the watch at once")
	}
	return position, nil
}

// afterError gives up a position that the API server does not have, as after its restart.
func afterError(position resourceVersion, err error) (resourceVersion, error) {
	if apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
		return "", err
	}
	return position, err
}
