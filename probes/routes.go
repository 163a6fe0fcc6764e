package probes

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/candor-init/candor/internal/model"
)

// Feed is the live status of a supervisor, as its Feed method returns it.
type Feed = model.Feed

// Handler serves /livez, /readyz, /startupz and /status from a supervisor's
// Feed. It answers from the last results, and waits only for a check that runs on demand.
func Handler(feed Feed) http.Handler {
	shared := model.SharedOf(feed)
	probes := map[string]model.Probe{"/livez": model.LiveProbe, "/readyz": model.ReadyProbe, "/startupz": model.StartupProbe}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		probe, isProbe := probes[r.URL.Path]
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this port is read-only; use GET", http.StatusMethodNotAllowed)
		case isProbe:
			if objections := shared.AnswerProbe(probe); len(objections) > 0 {
				http.Error(w, strings.Join(objections, "\n"), http.StatusServiceUnavailable)
			} else {
				_, _ = io.WriteString(w, "ok\n")
			}
		case r.URL.Path == "/status":
			shared.RunOnDemandChecks()
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(shared.Latest.Load())
		default:
			http.Error(w, "no such route; there are /livez, /readyz, /startupz, /status and /metrics", http.StatusNotFound)
		}
	})
}
