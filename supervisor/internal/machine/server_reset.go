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

// serverReset detects a crash that the server itself survives. When one of its backends crashes, Postgres resets:
// it ends all its children and recovers. candor sees that by a canary: a child that is replaced only then, such as the checkpointer.
type serverReset struct {
	state     resetState
	canaryPID model.PID   // 0 while none is known
	crash     processExit // stands for the exit of the crashed backend, which candor cannot see; its time is that of the canary's exit
}

type resetState uint8

const (
	noReset    resetState = iota
	canaryLost            // the canary has exited, so the server is resetting or shutting down
	// recovering means that the server has reset, and that --on-crash or --on-oom tells candor to stop it. candor waits until the server
	// is ready again, because a stop during the recovery would not be clean, and Postgres can hang in one.
	recovering
	stoppedForReset // the server has reset, and candor has begun to stop it
)

func (p *program) lacksCanary() bool {
	return p.cfg.Server.Canary != "" && p.state == running && len(p.run.Servers) > 0 && p.run.reset.canaryPID == 0
}

func (m *Machine) findCanary(p *program, tree []model.Process) {
	r := p.run
	if !p.lacksCanary() {
		return
	}
	if found, ok := server.FindCanary(tree, r.Tracked(), p.cfg.Server); ok {
		r.reset.canaryPID = found.PID
		m.log(model.Debug, p, "the %s of %s has pid %d", p.cfg.Server.Canary, p.cfg.Name, found.PID)
		m.emit(WatchExit{Run: p.id, Process: found})
		if r.reset.state == canaryLost {
			m.handleReset(p)
		}
	}
}

// canaryEnded begins the search for a new canary. Only a new one proves a reset, since a shutdown ends the canary too.
func (r *run) canaryEnded(now time.Time) {
	r.reset.canaryPID, r.searchSince = 0, now
	if r.reset.state == noReset {
		r.reset.state = canaryLost
		r.reset.crash = processExit{reset: true, status: unknownStatus, born: cmp.Or(r.reset.crash.at, r.startedAt), at: now, oomKill: r.oomKill}
	}
}

// resetReason returns the reason (OOM or Failed) and the message with which a reset is reported. The message says "probably",
// because candor cannot see the exit status of the process that crashed.
func (p *program) resetReason() (exitcode.Reason, string) {
	reason, what := exitcode.Failed, "a process of "+p.cfg.Name+" has probably crashed"
	if p.run.reset.crash.oomKill.happened() {
		reason, what = exitcode.OOM, "the kernel killed a process of "+p.cfg.Name+", out of memory"
	}
	return reason, fmt.Sprintf("%s: the server has replaced its %s, as it does when it drops every session and recovers",
		what, p.cfg.Server.Canary)
}

// handleReset acts on a proven reset: it plans a stop for after the recovery if --on-crash or --on-oom says so, or else only reports it.
func (m *Machine) handleReset(p *program) {
	reset := &p.run.reset
	reason, detail := p.resetReason()
	if p.cfg.Server.OnCrash == model.ReactExit || reason == exitcode.OOM && m.actsOnOOM(p) {
		reset.state = recovering
		p.forgetAnswers("it recovers from a crash")
		m.log(model.Error, p, "%s; it is stopped once it has recovered", detail)
		return
	}
	story := exitcode.Story{Event: detail, Notes: " Its log names the process.", SaysCrash: true}
	ending := exitcode.Policy{}.Decide(exitcode.Facts{Trigger: reason}).WithStory(story)
	m.reportSurvivedCrash(p, reset.crash, p.cfg.Exit.Map.Apply(ending), "It runs on (see --on-crash)")
	reset.state = noReset
}

func (r *serverReset) recoveryDeadline() time.Time {
	if r.state != recovering {
		return time.Time{}
	}
	return r.crash.at.Add(stop.FallbackTimeout)
}

func (m *Machine) stopIfRecovered(p *program) {
	if reset := &p.run.reset; reset.state == recovering && (p.whyRunNotReady() == "" || m.reached(reset.recoveryDeadline())) {
		reason, detail := p.resetReason()
		m.stopForFailure(p, reason, detail)
	}
}
