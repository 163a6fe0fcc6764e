package lifecycle

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/stop"
)

// resetState follows a server that survives the crash of one of its own processes, as Postgres does.
type resetState uint8

const (
	noReset      resetState = iota
	sentinelLost            // the server is resetting, or shutting down
	// recovering means that it has reset, and that candor will end the run for it once the server is ready again.
	// A stop before then would not be clean, and Postgres can hang in one.
	recovering
)

// sentinelEnded begins the search for another. Only that shows a reset, since a shutdown ends the sentinel too.
func (m *Machine) sentinelEnded(p *program) {
	w := &p.run.server
	w.sentinel = 0
	if w.reset == noReset {
		w.reset, w.crash = sentinelLost, crash{status: exitcode.Status{Unknown: true}, at: m.now, oom: p.run.oom}
	}
	w.searchSince, w.searchUntil = m.now, m.now.Add(successorWait)
}

// resetReason words a reset. No process that candor can see has a status to give for it.
func (p *program) resetReason() (exitcode.Reason, string) {
	reason, culprit := exitcode.Failed, "a process of "+p.cfg.Name+" has probably crashed"
	if p.run.server.crash.oom.suspected() {
		reason, culprit = exitcode.OOM, "the kernel killed a process of "+p.cfg.Name+", out of memory"
	}
	return reason, fmt.Sprintf("%s: the server has replaced its %s, as it does when it drops every session and recovers", culprit, p.cfg.Server.Sentinel)
}

func (m *Machine) serverHasReset(p *program) {
	w := &p.run.server
	reason, detail := p.resetReason()
	if p.cfg.Server.ExitOnCrash || reason == exitcode.OOM && m.actsOnOOM(p) {
		w.reset = recovering
		p.forgetAnswers("it recovers from a crash")
		m.log(model.Error, p, "%s; it is stopped once it has recovered", detail)
		return
	}
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Cause: reason})
	ending.Message = fmt.Sprintf("candor: %s: %s. Its log names the process. Exit code %d.", reason, detail, ending.Code)
	m.countCrash(p, p.cfg.Exit.Map.Apply(ending), "It runs on (see --on-crash)")
	w.reset, w.foundAt = noReset, m.now
}

func (w *serverWatch) recoveryDeadline() time.Time {
	if w.reset != recovering {
		return time.Time{}
	}
	return w.crash.at.Add(stop.OwnTimeout)
}

func (m *Machine) awaitRecovery(p *program) {
	if w := &p.run.server; w.reset == recovering && (p.failingReadyCheck() == "" || m.reached(w.recoveryDeadline())) {
		reason, detail := p.resetReason()
		w.stoppedForReset = true
		m.giveUpOn(p, reason, detail)
	}
}
