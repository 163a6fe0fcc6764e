package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// hintAfter is how long a check may fail before the user gets a hint. It is longer than most servers take to open their port, and shorter
// than most people will wait for an explanation.
const hintAfter = 20 * time.Second

// hinter warns about a check that is slow to pass for the first time. Without it the user would see nothing, as candor logs no
// failures before the first pass. If there has been no answer at all, the warning also says how to correct the check, since a wrong
// address is then likelier than a slow server.
type hinter struct {
	program string
	check   model.Check
	since   time.Time // when the check began

	gotAnswer bool // Some attempt has had an answer.
	done      bool // The hint has been given, or is not needed.
}

// hint takes each result, and returns a warning for the user at most once, and otherwise "".
func (h *hinter) hint(result model.CheckResult) string {
	h.gotAnswer = h.gotAnswer || result.State != model.NoAnswer
	passed := result.State == model.Serving || h.gotAnswer && !h.check.Ready // Any answer passes a check that is only for liveness.
	h.done = h.done || passed || h.check.Kind.OfVolume()
	waited := time.Since(h.since)
	if h.done || waited < hintAfter {
		return ""
	}
	h.done = true
	finding := fmt.Sprintf("%s (%s: %s)", text.Duration(waited), result.Name(h.check), result.Detail)
	if h.gotAnswer {
		return h.program + " is still not ready after " + finding
	}
	return h.program + " has not answered its check in " + finding + ". If it is still starting, wait. Otherwise " + advice(h.check)
}

// advice says how to correct a check that gets no answer.
func advice(check model.Check) string {
	switch {
	case check.FindsServer:
		return "name its address with --db-address HOST:PORT, or use an exec: check if it has no TCP port; if this command is no server, add --ready none --live none"
	case check.Kind == model.ExecCheck:
		return "run the check's command by hand to see its output, and correct it in --ready or --live"
	case check.Kind == model.NotifyCheck:
		return "use another check in --ready, since not every build of a server can write to $NOTIFY_SOCKET"
	case strings.HasPrefix(check.Spec, "file:"):
		return "correct the path in --ready or --live"
	}
	return "correct the check's address, in --ready, --live or --db-address"
}
