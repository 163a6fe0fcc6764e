// Package metrics lets a Go program that embeds a supervisor serve candor's metrics to Prometheus, on a port of its own: whether each
// program is up and ready, how its runs have ended, and the container's memory and disk. See [Handler].
//
// Only the API that example_test.go uses is stable. collector.go lists the metrics, and docs/reference/metrics.md describes them.
package metrics

import (
	"bytes"
	"net/http"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"

	"github.com/candor-init/candor/internal/model"
)

// Feed is the live status of a supervisor, as its Feed method returns it.
type Feed = model.Feed

// Handler serves the metrics of a supervisor's Feed in Prometheus's text format, at any path. It has
// a registry of its own, and does not compress: both keep a scrape cheap.
func Handler(feed Feed) http.Handler {
	shared := model.SharedOf(feed)
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(shared))
	var oneAtATime sync.Mutex // bounds the threads and memory that many scrapers at once can take
	render := func() ([]byte, error) {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		families, err := registry.Gather()
		var text bytes.Buffer
		for i := 0; err == nil && i < len(families); i++ {
			_, err = expfmt.MetricFamilyToText(&text, families[i])
		}
		return text.Bytes(), err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this port is read-only; use GET", http.StatusMethodNotAllowed)
			return
		}
		afterScrape := shared.BeginScrape()
		text, err := render()
		if err != nil {
			shared.Errors[model.HTTPErrors].Add(1)
			http.Error(w, "internal error, please report it: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		_, err = w.Write(text)
		// afterScrape is set while an exiting candor waits for one last scrape. Call it only once the whole page has been sent.
		if afterScrape != nil && r.Method == http.MethodGet && err == nil && http.NewResponseController(w).Flush() == nil {
			afterScrape()
		}
	})
}
