package lifecycle

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/signals"
)

// A crash that the container may survive is recorded exactly once: as an ending within the
// run when the server is back, or else as the ending of the run itself.

// crash is the failure of a server whose wrapper lives on, or of one of the server's own processes.
type crash struct {
	status exitcode.Status
	at     time.Time
	oom    oomSuspicion // as it was then
	heap   bool         // a JVM had said that it was out of memory
}

func (m *Machine) serverCrashed(p *program, pid process.PID, status exitcode.Status) {
	w := &p.run.server
	w.state, w.crash, w.successorBy = serverCrashed, crash{status, m.now, p.run.oom, p.run.heapExhausted}, m.now.Add(successorWait)
	if p.cfg.Server.ExitOnCrash || w.crash.oom.suspected() && m.actsOnOOM(p) {
		m.endWithCrash(p)
		return
	}
	m.log(model.Error, p, "the server of %s (pid %d) has failed (%s), and its wrapper still runs. Unless that starts another within %s, this is the ending (see --on-crash)",
		p.cfg.Name, pid, describe(status), human.Duration(successorWait))
}

func describe(status exitcode.Status) string {
	switch {
	case status.Unknown:
		return "its status went to its own parent"
	case status.Signal != 0:
		return "SIG" + signals.Name(status.Signal)
	}
	return fmt.Sprintf("exit code %d", status.Code)
}

// endWithCrash makes the crash the run's ending. The wrapper is stopped as a leftover.
func (m *Machine) endWithCrash(p *program) {
	r, crash := p.run, p.run.server.crash
	r.server.state, r.ServerHasSpoken, r.oom, r.heapExhausted = serverDown, true, crash.oom, crash.heap
	m.mainEnded(p, crash.status)
	r.mainEndedAt = crash.at
}

// crashEnding decides the ending of a server that has crashed under its wrapper.
func (m *Machine) crashEnding(p *program) exitcode.Ending {
	r, crash := p.run, p.run.server.crash
	return p.policy().Decide(m.withMemory(exitcode.Facts{
		Program: p.cfg.Name, Status: crash.status, Uptime: crash.at.Sub(r.server.foundAt), Forwarded: r.forwarded, OOMKilled: crash.oom.suspected(),
		HeapExhausted: crash.heap,
	}))
}

// countCrash records a crash that the run has survived, as an ending and a restart in place.
func (m *Machine) countCrash(p *program, ending exitcode.Ending, next string) {
	r := p.run
	m.do(Ended{
		Run: p.id, Ending: ending, StartedAt: r.server.foundAt, EndedAt: r.server.crash.at,
		NeverReady: p.cfg.HasReadyChecks() && !r.wasReady, Survived: true, Next: next,
		Death: Death{DiedAt: r.server.crash.at, Status: r.server.crash.status},
	})
	m.countStart(p)
	// The server now recovers, which no liveness probe may cut short.
	p.expectSilence()
}
