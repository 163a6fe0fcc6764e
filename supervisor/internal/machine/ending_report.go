package machine

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// outcome is how a run (one start of a program), or a start that was refused, has ended.
// It holds what is needed to decide on a restart, and to record the ending for `candor why`.
type outcome struct {
	decision
	stopTook        time.Duration
	cause           model.Cause
	startedAt       time.Time
	wasReady        bool
	adminVerb       model.Verb // set if an administrator has run `candor hold` or `candor restart`, which overrides the restart policy
	abandoned       bool       // some process of the run has survived SIGKILL, so nothing may start beside it
	leftSetupMarker bool       // the data directory keeps the marker file which shows that a new database was left half made
	neverSpawned    bool       // the start was refused, so there was no process
}

// decideAt returns when a run's ending (reason and exit code) is to be decided, or the zero time while its processes are being stopped.
// That is as soon as the stop is over, or a little later if a server's exit status or a SIGTERM from Kubernetes may still arrive.
func (p *program) decideAt() time.Time {
	r := p.run
	if r.stopOverAt.IsZero() {
		return time.Time{}
	}
	awaitsServerExit := len(r.Servers) > 0 && !r.plainInit
	if r.stop.Stage() == stop.Finished && (awaitsServerExit || r.awaitsShutdownEvidence()) {
		return r.stopOverAt.Add(loopAnswerTimeout)
	}
	// A pod's preStop hook may have shut the server down, and Kubernetes sends SIGTERM only after the hook.
	// So if a SIGTERM would turn this ending into a clean stop, wait a moment for one.
	if r.env.Kubernetes && !r.request.received() {
		ifRequested := r.record
		ifRequested.request = stopRequest{signal: syscall.SIGTERM, at: r.trackedEndedAt}
		if (decide(r.record).Reason.Failure() || r.isJob()) && decide(ifRequested).Reason == exitcode.Stopped {
			return r.trackedEndedAt.Add(maxEventLag)
		}
	}
	return r.stopOverAt
}

// endRun completes the record of a run whose stop is over, decides its ending, and reports that.
func (m *Machine) endRun(p *program) {
	r := p.run
	p.lastUptime = r.trackedEndedAt.Sub(r.startedAt)
	setupCause := m.reportFinalSetupState(p)
	r.killedDetail, r.memory, r.earlierCrashes = r.stop.KilledDetail(), m.memory, p.survivedCrashes
	o := outcome{
		decision: decide(r.record), cause: setupCause, startedAt: r.startedAt, wasReady: r.wasReady, adminVerb: r.adminVerb,
		abandoned: r.stop.Stage() == stop.Abandoned, leftSetupMarker: r.unfinishedSetupDir != "" && r.startup.dirHasMarker,
	}
	if r.reset.state == stoppedForReset {
		o.exit = r.reset.crash // The server crashed, recovered, and was then stopped cleanly. The crash is the exit to report.
	}
	if r.trigger != "" && !o.ByItself {
		o.stopTook = m.now.Sub(r.stopBegan)
	}
	m.reportEnding(p, o)
}

// reportEnding emits an ending, and moves the program to its next state: waiting to restart, held by an administrator, or exited.
func (m *Machine) reportEnding(p *program, o outcome) {
	if !o.relayed {
		o.Program = p.cfg.Name
	}
	p.lastEnding = &o.Ending
	m.emit(Release{p.id})
	next, nextText := m.stateAfter(p, o)
	p.transition(next)
	m.emit(Ended{
		Run: p.id, Ending: o.Ending, Cause: o.cause, StartedAt: o.startedAt, EndedAt: m.now, Next: nextText,
		Death:      Death{DiedAt: o.exit.at, Status: o.exit.status, Reset: o.exit.reset, StopTook: o.stopTook},
		NeverReady: p.cfg.HasReadyChecks() && !o.wasReady, Relayed: o.relayed,
		Bystander: m.closing.ending != nil && o.Reason == exitcode.Stopped,
	})
	if next == backoff && p.cfg.Main && m.env.Kubernetes && !o.wantsRestart && o.adminVerb == "" {
		m.log(model.Warn, p, "Kubernetes does not see or count a restart in place; use --restart never to let it")
	}
	m.replyToHolds(p, o)
	if next == exited {
		m.retire(p)
	}
}
