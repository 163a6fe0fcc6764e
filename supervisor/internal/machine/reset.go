package machine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// reset follows a server that survives the crash of one of its own processes, as Postgres does.
type reset struct {
	state  resetState
	canary model.PID // see model.Server
	crash  exit      // of the last canary
}

type resetState uint8

const (
	noReset    resetState = iota
	canaryLost            // the server is resetting, or shutting down
	// recovering means that it has reset, and that candor will end the run for it once the server is ready again.
	// A stop before then would not be clean, and Postgres can hang in one.
	recovering
	stoppedForReset
)

func (p *program) lacksCanary() bool {
	return p.cfg.Server.Canary != "" && p.state == running && len(p.run.Servers) > 0 && p.run.reset.canary == 0
}

func (m *Machine) searchCanary(p *program, tree []model.Process) {
	r := p.run
	if !p.lacksCanary() {
		return
	}
	if found, ok := server.FindCanary(tree, r.Main(), p.cfg.Server); ok {
		r.reset.canary = found.PID
		m.log(model.Debug, p, "the %s of %s has pid %d", p.cfg.Server.Canary, p.cfg.Name, found.PID)
		m.do(Follow{Run: p.id, Process: found})
		if r.reset.state == canaryLost {
			m.serverHasReset(p)
		}
	}
}

// canaryEnded begins the search for another. Only that shows a reset, since a shutdown ends the canary too.
func (m *Machine) canaryEnded(p *program) {
	r := p.run
	r.reset.canary, r.searchSince = 0, m.now
	if r.reset.state == noReset {
		born := cmp.Or(r.reset.crash.at, r.startedAt)
		r.reset.state, r.reset.crash = canaryLost, exit{status: exitcode.Status{Unknown: true}, born: born, at: m.now, oom: r.oom}
	}
}

// resetReason words a reset. No process that candor can see has a status to give for it.
func (p *program) resetReason() (exitcode.Reason, string) {
	reason, culprit := exitcode.Failed, "a process of "+p.cfg.Name+" has probably crashed"
	if p.run.reset.crash.oom.suspected() {
		reason, culprit = exitcode.OOM, "the kernel killed a process of "+p.cfg.Name+", out of memory"
	}
	return reason, fmt.Sprintf("%s: the server has replaced its %s, as it does when it drops every session and recovers", culprit, p.cfg.Server.Canary)
}

func (m *Machine) serverHasReset(p *program) {
	w := &p.run.reset
	reason, detail := p.resetReason()
	if p.cfg.Server.OnCrash == model.ReactExit || reason == exitcode.OOM && m.actsOnOOM(p) {
		w.state = recovering
		p.forgetAnswers("it recovers from a crash")
		m.log(model.Error, p, "%s; it is stopped once it has recovered", detail)
		return
	}
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Trigger: reason}).WithStory(exitcode.Story{Event: detail, Notes: " Its log names the process.", SaysCrash: true})
	m.countCrash(p, w.crash, p.cfg.Exit.Map.Apply(ending), "It runs on (see --on-crash)")
	w.state = noReset
}

func (w *reset) recoveryDeadline() time.Time {
	if w.state != recovering {
		return time.Time{}
	}
	return w.crash.at.Add(stop.OwnTimeout)
}

func (m *Machine) awaitRecovery(p *program) {
	if w := &p.run.reset; w.state == recovering && (p.failingReadyCheck() == "" || m.reached(w.recoveryDeadline())) {
		reason, detail := p.resetReason()
		m.giveUpOn(p, reason, detail)
	}
}
