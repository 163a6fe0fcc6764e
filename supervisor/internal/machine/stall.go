package machine

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// Progress has to exceed what a stuck server spends on answering checks and logging that it waits.
const (
	minCPUShare       = 0.05
	minBytesPerSecond = 4096
)

// progress is the tree's usage when it was last seen to be working.
type progress struct {
	at  time.Time
	cpu time.Duration
	io  uint64
}

func (p *program) watchedForStall() bool {
	return p.state == starting && !p.run.heldByNested() && p.cfg.StallTimeout > 0
}

func (m *Machine) measureProgress(p *program, seen model.Snapshot) {
	if !p.watchedForStall() {
		return
	}
	now, opaque := progress{at: m.now}, seen.NoProc
	for _, member := range seen.Processes {
		now.cpu, now.io, opaque = now.cpu+member.CPU, now.io+member.IO, opaque || member.Uninspectable
	}
	window, before := p.cfg.StallTimeout, p.run.progress
	// A total falls when a process that had done work leaves the tree.
	if opaque || now.cpu < before.cpu || now.io < before.io ||
		float64(now.cpu-before.cpu) >= minCPUShare*float64(window) || float64(now.io-before.io) >= minBytesPerSecond*window.Seconds() {
		p.run.progress = now
	} else if m.now.Sub(before.at) >= window {
		m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("%s was not ready (%s) and made no CPU or I/O progress for the --stall-timeout of %s",
			p.cfg.Name, p.notReady(), text.Duration(window)))
	}
}
