// Package watch reads endings from pods' statuses, serves them as metrics, and records each failure as an Event.
package watch

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/candor-init/candor/kubernetes/internal/ending"
)

// catchUpWindow is how far back a new watcher looks. It is less than the hour for which the API server keeps an Event, so that a
// failure in this window that has no Event has never been counted.
const catchUpWindow = 50 * time.Minute

type watcher struct {
	pods    corev1client.PodInterface
	ledger  *ledger
	events  *eventWriter
	started time.Time
	up      atomic.Bool // false while it cannot read pods

	everScraped atomic.Bool
	unscraped   atomic.Bool // an ending has been counted since the last scrape
}

// Run watches the pods of a namespace, or of all if that is empty, until ctx ends. Once it has listed them, it outlasts any error
// from the API server.
func Run(ctx context.Context, client corev1client.CoreV1Interface, namespace string, listener net.Listener) error {
	w := &watcher{pods: client.Pods(namespace), ledger: newLedger(), events: startEventWriter(client), started: time.Now()}
	defer w.events.stop()

	position, err := w.list(ctx, w.catchUp)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot list pods: %w", err)
	}
	w.up.Store(true)

	routes := http.NewServeMux()
	routes.HandleFunc("GET /metrics", w.serveMetrics)
	routes.HandleFunc("GET /readyz", func(response http.ResponseWriter, _ *http.Request) { fmt.Fprintln(response, "ok") })
	server := &http.Server{Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // lets the last scrape finish
	}()
	go server.Serve(listener) //nolint:errcheck // It tries again after a failed accept, and returns when it is closed.

	log.Printf("watching pods, with metrics at http://%s/metrics", listener.Addr())
	following, stop := context.WithCancel(context.Background())
	context.AfterFunc(ctx, func() {
		w.awaitScrape()
		stop()
	})
	w.follow(following, position)
	return nil
}

// awaitScrape delays a stop until Prometheus has the latest counts, since the next watcher will not count those endings again.
// The case is a node's drain, which stops the watcher and some databases together.
func (w *watcher) awaitScrape() {
	const patience = 20 * time.Second // more than the chart's scrape interval, and less than a pod's grace period
	if !w.everScraped.Load() || !w.unscraped.Load() {
		return
	}
	log.Printf("stopping after the next scrape, or in %s", patience)
	for began := time.Now(); w.unscraped.Load() && time.Since(began) < patience; {
		time.Sleep(10 * time.Millisecond)
	}
}

func (w *watcher) count(s series) {
	w.ledger.count(s, time.Now())
	w.unscraped.Store(true)
}

// countEndings handles a pod that has changed since this watcher started, so no earlier watcher has seen its new endings.
func (w *watcher) countEndings(pod *corev1.Pod) {
	for _, s := range w.ledger.observe(pod) {
		w.count(s.series)
		if s.ending.Reason.Failure() {
			w.record(pod, s, func() {})
		}
	}
}

// catchUp handles a pod as this watcher first finds it. The last watcher may have counted its endings, and the only record of that
// is the Events. So a failure counts if its Event can still be created. A clean ending has no Event, and does not count.
func (w *watcher) catchUp(pod *corev1.Pod) {
	for _, s := range w.ledger.observe(pod) {
		if s.ending.Reason.Failure() && time.Since(s.ending.EndedAt) < catchUpWindow {
			w.record(pod, s, func() { w.count(s.series) })
		}
	}
}

func (w *watcher) record(pod *corev1.Pod, s sighting, created func()) {
	event := ending.Failure{Workload: s.series.workload.name, Container: s.series.container, Ending: s.ending}.Event(pod)
	w.events.add(event, func() {
		created()
		log.Printf("%s/%s, container %s: %s", event.Namespace, event.InvolvedObject.Name, s.series.container, event.Message)
	})
}
