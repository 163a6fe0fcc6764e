package check

import (
	"fmt"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// hintAfter is longer than most servers take to open their port, and shorter than most people's patience.
const hintAfter = 20 * time.Second

// firstPass watches for a check that is slow to pass for the first time. Until then its failures
// are not logged, and one that gets no answer is more often aimed wrong than slow.
type firstPass struct {
	program string
	check   model.Check
	since   time.Time

	answered, over bool
}

// hint returns what to tell the user, once at most.
func (f *firstPass) hint(result model.CheckResult) string {
	f.answered = f.answered || result.State != model.NoAnswer
	f.over = f.over || result.State == model.Serving || f.answered && !f.check.Ready || f.check.Kind.OfVolume()
	waited := time.Since(f.since)
	if f.over || waited < hintAfter {
		return ""
	}
	f.over = true
	finding := fmt.Sprintf("%s (%s: %s)", text.Duration(waited), result.Name(f.check), result.Detail)
	if f.answered {
		return f.program + " is still not ready after " + finding
	}
	return f.program + " has not answered its check in " + finding + ". If it is still starting, wait. Otherwise " + advice(f.check)
}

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
