package check

import (
	"strconv"
	"strings"

	"github.com/candor-init/candor/internal/linux"
)

// Sleeps returns how often the server's own process has gone to sleep. It returns 0 if that
// is not known, or if the process is not simply asleep now: running, stopped, in disk wait or gone.
func (s *Locator) Sleeps() uint64 {
	if !s.known || s.holder.pid == 0 {
		return 0
	}
	status := linux.ReadText("/proc/" + strconv.Itoa(int(s.holder.pid)) + "/status")
	if !strings.Contains(status, "\nState:\tS") {
		return 0
	}
	return linux.ParseValue(status, "voluntary_ctxt_switches:")
}
