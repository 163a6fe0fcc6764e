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

// Handler serves a supervisor's health routes. /livez, /readyz and /startupz answer 200, or 503 with what failed, and /status gives the
// JSON of `candor status`. Most health checks run on a timer, and Handler answers from their last results. It waits only for a check that
// runs on demand, as MariaDB's does if candor cannot log in, since that server counts each attempt as aborted.
func Handler(feed Feed) http.Handler {
	shared := model.SharedOf(feed)
	probeAt := map[string]model.Probe{"/livez": model.LiveProbe, "/readyz": model.ReadyProbe, "/startupz": model.StartupProbe}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		probe, isProbe := probeAt[r.URL.Path]
		switch {
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "this port is read-only; use GET", http.StatusMethodNotAllowed)
		case isProbe:
			if failures := shared.AnswerProbe(probe); len(failures) > 0 {
				http.Error(w, strings.Join(failures, "\n"), http.StatusServiceUnavailable)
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
