package machine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

const frozenDetail = "frozen by SIGSTOP"

// check is the results of one of a program's health checks. A ready check decides readiness, a live check liveness, and one can be both.
type check struct {
	attempts
	// readyFailures counts the attempts whose result was not Serving, and liveFailures those that had no answer at all.
	// Both add up over all runs (starts) of the program, and leave out the attempts before a run was first ready.
	readyFailures, liveFailures uint64
}

// attempts is what one check has found during the latest run.
type attempts struct {
	tried      bool
	last       model.CheckResult
	lastAt     time.Time
	unanswered int // how many attempts in a row have had no answer
	// timingOutSince is when the first of an unbroken series of timed-out attempts began.
	timingOutSince time.Time
	// downtimeExpected is set when the server is known to be down for a while, as during crash recovery or `candor hold`.
	// It keeps unanswered attempts from failing liveness until the server has answered again.
	downtimeExpected bool
}

func (e Checked) applyTo(m *Machine) {
	p := m.programIn(e.Run, starting, running)
	if p == nil {
		return
	}
	cfg, before, wasLive := p.cfg.Checks[e.Check], p.checks[e.Check].attempts, p.failingLiveCheck() == ""
	p.recordAttempt(&p.checks[e.Check], e.Result, m.now)
	if e.Result.State != model.NoAnswer {
		p.recordAnswer(cfg.Kind, e.Result.State, before.last.State)
	}
	if p.state == starting {
		return // A server that is starting is expected to fail its checks.
	}
	if e.Result.State == model.NotServing && cfg.Kind == model.DataCheck && p.cfg.Data.ExitOnLoss {
		m.stopForFailure(p, exitcode.DataDir, fmt.Sprintf("%s lost its data directory: %s", p.cfg.Name, e.Result.Detail))
		return
	}
	m.logCheckChange(p, e.Check, before)
	if failing := p.failingLiveCheck(); failing != "" && wasLive && !p.cfg.ExitOnUnhealthy {
		m.log(model.Error, p, "%s is failing liveness: %s", p.cfg.Name, failing)
	}
}

func (p *program) recordAttempt(c *check, result model.CheckResult, now time.Time) {
	r, answered := p.run, result.State != model.NoAnswer
	c.tried, c.last, c.lastAt = true, result, now
	c.downtimeExpected = r.nested.state != NestedServing || r.managerKeepsServerDown() || c.downtimeExpected && !answered
	excused := p.state == starting || c.downtimeExpected
	if !result.TimedOut || excused {
		c.timingOutSince = time.Time{}
	} else if c.timingOutSince.IsZero() {
		c.timingOutSince = now.Add(-p.cfg.CheckTimeout)
	}
	c.unanswered++
	if answered || excused {
		c.unanswered = 0
	}
	if r.wasReady && result.State != model.Serving {
		c.readyFailures++
	}
	if r.wasReady && !answered {
		c.liveFailures++
	}
}

// recordAnswer updates the run after a check has had an answer, which suggests that a server is up.
func (p *program) recordAnswer(kind model.CheckKind, answer, previous model.CheckState) {
	r := p.run
	if answer != previous && (p.searching() || p.cfg.Server.Watchdog != "" && !p.hasAnswered) {
		r.snapshotNeed = snapshotWanted // candor is looking for the server's process, and a new answer suggests that it has appeared.
	}
	if kind.OfVolume() {
		return
	}
	p.hasAnswered = true
	if tracked := r.Server(r.Tracked()); tracked != nil && kind == model.ProbeCheck {
		tracked.NoSignalBefore = time.Time{} // Some servers hang if signalled while they start, but one that answers is past that.
	}
	if r.scriptIsIdle && answer == model.Serving {
		r.idledWhileServing = true
	}
}

// expectDowntime keeps each check from failing liveness until it has had an answer again.
func (p *program) expectDowntime() {
	for i := range p.checks {
		p.checks[i].downtimeExpected, p.checks[i].unanswered = true, 0
	}
}

// forgetAnswers makes the program unready until its checks pass again, as their last results are those of a server that is gone.
// Any downtime that was expected was that server's too.
func (p *program) forgetAnswers(why string) {
	for i, cfg := range p.cfg.Checks {
		if !cfg.Kind.OfVolume() {
			p.checks[i].last, p.checks[i].downtimeExpected = model.CheckResult{Detail: why}, false
		}
	}
}

// logCheckChange logs a check's result if it differs from the one before.
func (m *Machine) logCheckChange(p *program, i int, before attempts) {
	cfg, result := p.cfg.Checks[i], p.checks[i].last
	passed, passes := !before.tried || satisfies(before.last, cfg), satisfies(result, cfg)
	switch {
	case passed && !passes:
		m.log(model.Warn, p, "%s fails its check %s", p.cfg.Name, p.describeCheck(i))
	case result.State == model.Serving && result.Detail != "" && result.Detail != before.last.Detail:
		m.log(model.Warn, p, "%s passes its check, with a remark: %s", p.cfg.Name, p.describeCheck(i))
	case !passed && passes:
		m.log(model.Info, p, "%s passes its check %s", p.cfg.Name, result.Name(cfg))
	}
}

// satisfies reports whether a result passes a check. A ready check needs Serving, and any other check only needs an answer.
func satisfies(result model.CheckResult, cfg model.Check) bool {
	return result.State == model.Serving || result.State == model.NotServing && !cfg.Ready
}

// describeCheck returns a check's name with its last result.
func (p *program) describeCheck(i int) string {
	c := p.checks[i]
	if !c.tried {
		return p.cfg.Checks[i].Name + ": no result yet"
	}
	return c.last.Name(p.cfg.Checks[i]) + ": " + cmp.Or(c.last.Detail, c.last.State.String())
}

func (p *program) earliestReady() time.Time { return p.run.startedAt.Add(p.cfg.Traits.MinUptime) }

func (p *program) startDeadline() time.Time {
	if p.run.heldByNested() {
		return time.Time{}
	}
	return model.Deadline(p.run.startingSince, p.cfg.StartTimeout)
}

// advanceStarting moves a program to the state running once it is ready, or stops it at --start-timeout.
func (m *Machine) advanceStarting(p *program) {
	switch {
	case p.run.heldByNested():
	case m.reached(p.earliestReady()) && p.whyRunNotReady() == "":
		p.transition(running)
		p.run.wasReady, p.hasAnswered = true, true
		if p.searching() {
			p.run.snapshotNeed, p.run.searchSince = snapshotWanted, m.now
		}
		m.emit(BecameReady{p.id})
		if p.cfg.HasReadyChecks() {
			m.log(model.Info, p, "%s is ready after %s", p.cfg.Name, text.Duration(m.now.Sub(p.run.startingSince)))
		}
		for i, c := range p.checks {
			if c.last.State == model.Serving {
				m.logCheckChange(p, i, attempts{}) // A passing result may carry a warning in its Detail, which is not logged while starting.
			}
		}
	case m.reached(p.startDeadline()):
		m.stopForFailure(p, exitcode.NeverReady, fmt.Sprintf("%s was not ready within the --start-timeout of %s (%s)",
			p.cfg.Name, text.Duration(p.cfg.StartTimeout), p.whyNotReady()))
	}
}

// whyRunNotReady says what keeps a program that has been spawned from being ready, or returns "".
func (p *program) whyRunNotReady() string {
	r := p.run
	if why := p.whyStartupNotReady(); why != "" {
		return why
	}
	if p.cfg.PIDFile != "" && len(r.Servers) == 0 {
		return "the pid file names no running process yet"
	}
	if r.awaitsReplacement || r.HadServer && len(r.Servers) == 0 && !p.cfg.HasReadyChecks() {
		return serverEndedDetail
	}
	for i, cfg := range p.cfg.Checks {
		// The data check detects a data directory that is lost while the server runs, so readiness does not wait for its first result.
		if c := p.checks[i]; cfg.Ready && c.last.State != model.Serving && (c.tried || cfg.Kind != model.DataCheck) {
			return p.describeCheck(i)
		}
	}
	return ""
}

// livenessFailure says why a running program is not live, or returns "".
func (p *program) livenessFailure() string {
	if p.state != running {
		return ""
	}
	if failing := p.failingLiveCheck(); failing != "" || !p.run.Frozen {
		return failing
	}
	return frozenDetail
}

// failingLiveCheck describes a live check that has reached --check-failures, or returns "".
func (p *program) failingLiveCheck() string {
	for i, c := range p.checks {
		if p.cfg.Checks[i].Live && c.unanswered >= p.cfg.CheckFailures {
			return fmt.Sprintf("%s, %s in a row", p.describeCheck(i), text.Count(c.unanswered, "time"))
		}
	}
	return ""
}

// hungCheck describes a live check that has been timing out for 10 s, or returns "". A pod's own liveness probe may have failed by then,
// before candor has counted --check-failures, so a SIGTERM may be due to the hang. A refused connection does not count,
// because a preStop hook may have shut the server down.
func (p *program) hungCheck(now time.Time) string {
	const tooLong = 10 * time.Second
	for i, c := range p.checks {
		if p.cfg.Checks[i].Live && !c.timingOutSince.IsZero() && now.Sub(c.timingOutSince) >= tooLong {
			return fmt.Sprintf("%s, for %s", p.describeCheck(i), text.Duration(now.Sub(c.timingOutSince).Round(time.Second)))
		}
	}
	return ""
}

// frozenDeadline returns when a program that SIGSTOP has frozen is stopped as unhealthy: after --check-failures check intervals.
func (p *program) frozenDeadline() time.Time {
	if !p.run.Frozen || !p.cfg.ExitOnUnhealthy {
		return time.Time{}
	}
	const longest = 100 * 365 * 24 * time.Hour // keeps the multiplication from overflowing
	failures := min(time.Duration(p.cfg.CheckFailures), longest/p.cfg.CheckInterval)
	return p.run.frozenAt.Add(failures * p.cfg.CheckInterval)
}

// stopIfUnhealthy stops a program that fails liveness, if --on-unhealthy exit is set. That option is for containers with no kubelet.
func (m *Machine) stopIfUnhealthy(p *program) {
	if p.cfg.ExitOnUnhealthy && (p.failingLiveCheck() != "" || m.reached(p.frozenDeadline())) {
		m.stopForFailure(p, exitcode.Unhealthy, fmt.Sprintf("%s was failing liveness (%s)", p.cfg.Name, p.livenessFailure()))
	}
}
