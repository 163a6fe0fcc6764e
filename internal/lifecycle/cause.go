package lifecycle

// HeapExhausted says whether a JVM has just printed its out-of-memory banner. It comes before
// the news of an exit. Nothing else that a program prints has a bearing on the machine.
type HeapExhausted struct {
	Run       RunID
	Exhausted bool
}

func (e HeapExhausted) applyTo(m *Machine) {
	if p := m.current(e.Run, starting, running, stopping); p != nil && p.mainLives() {
		p.run.heapExhausted = e.Exhausted
	}
}

func (m *Machine) death(r *run) Death {
	death := Death{DiedAt: r.mainEndedAt, Status: r.outcome.status}
	if r.server.stoppedForReset {
		// The failure is the crash, and not the clean stop that candor made once the server had recovered.
		death.DiedAt, death.Status = r.server.crash.at, r.server.crash.status
	}
	if r.reason != "" {
		death.StopTook = m.now.Sub(r.stop.Began())
	}
	return death
}
