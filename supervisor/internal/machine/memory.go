package machine

import (
	"fmt"

	"github.com/candor-init/candor/exitcode"
)

// MemoryRunningOut says that memory is above --stop-at-memory and still growing. A MemoryRead with the figures comes first.
type MemoryRunningOut struct{}

func (MemoryRunningOut) applyTo(m *Machine) {
	for _, p := range m.programs {
		if p.cfg.Main && p.undisturbed() {
			detail := fmt.Sprintf("%s was running out of memory: the container was above --stop-at-memory %g%% and still growing", p.cfg.Name, m.cfg.StopAtMemory)
			m.giveUpOn(p, exitcode.OOM, detail)
		}
	}
}
