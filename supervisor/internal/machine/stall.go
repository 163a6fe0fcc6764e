package machine

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// A starting server makes progress only if it uses this share of one CPU, or does this much I/O.
// The thresholds are above what a stuck server spends on answering health checks and on logging that it is waiting.
const (
	minCPUShare       = 0.05
	minBytesPerSecond = 4096
)

// progress is the total CPU time and I/O of a run's processes at one moment.
type progress struct {
	at  time.Time
	cpu time.Duration
	io  uint64
}

func (p *program) watchedForStall() bool {
	return p.state == starting && !p.run.heldByNested() && p.cfg.StallTimeout > 0
}

// stopIfStalled stops a starting program that has made no progress for --stall-timeout.
func (m *Machine) stopIfStalled(p *program, snapshot model.Snapshot) {
	if !p.watchedForStall() {
		return
	}
	current, unmeasurable := progress{at: m.now}, snapshot.NoProc
	for _, member := range snapshot.Processes {
		current.cpu += member.CPU
		current.io += member.IO
		unmeasurable = unmeasurable || member.IOUnreadable
	}
	window, before := p.cfg.StallTimeout, p.run.lastProgress
	workerEnded := current.cpu < before.cpu || current.io < before.io // A total falls when a process that had done work exits.
	usedCPU := float64(current.cpu-before.cpu) >= minCPUShare*float64(window)
	didIO := float64(current.io-before.io) >= minBytesPerSecond*window.Seconds()
	if unmeasurable || workerEnded || usedCPU || didIO {
		p.run.lastProgress = current
	} else if m.now.Sub(before.at) >= window {
		detail := fmt.Sprintf("%s was not ready (%s) and made no CPU or I/O progress for the --stall-timeout of %s",
			p.cfg.Name, p.whyNotReady(), text.Duration(window))
		m.stopForFailure(p, exitcode.NeverReady, detail)
	}
}
