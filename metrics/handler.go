// Package metrics serves a supervisor's state and history to Prometheus.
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

// Handler serves the metrics of a supervisor's Feed in the text format. It has
// a registry of its own, and does not compress: both keep a scrape cheap.
func Handler(feed Feed) http.Handler {
	shared := model.SharedOf(feed)
	registry := prometheus.NewRegistry()
	registry.MustRegister(newCollector(shared))
	var oneAtATime sync.Mutex // bounds the threads and memory that a crowd of scrapers can take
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
		done := shared.BeginScrape()
		text, err := render()
		if err != nil {
			shared.Errors[model.HTTPErrors].Add(1)
			http.Error(w, "internal error, please report it: "+err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
		w.Header().Set("Content-Length", strconv.Itoa(len(text)))
		_, err = w.Write(text)
		if done != nil && r.Method == http.MethodGet && err == nil && http.NewResponseController(w).Flush() == nil {
			done()
		}
	})
}
