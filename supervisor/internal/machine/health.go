package machine

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// check is what the attempts of one check have found.
type check struct {
	attempts // of the latest run
	// The failed attempts of all runs, from when each was first ready.
	notServing, noAnswer uint64
}

type attempts struct {
	tried   bool
	at      time.Time // of the last
	last    model.CheckResult
	silence int // attempts in a row with no answer
	// timingOutSince is the start of the first of the attempts in a row that have run out of time.
	timingOutSince time.Time
	// awaitsAnswer means that the server was stopped on purpose, so silence does not count until it has answered again.
	awaitsAnswer bool
}

func (e Checked) applyTo(m *Machine) {
	p := m.current(e.Run, starting, running)
	if p == nil {
		return
	}
	c, cfg, answer := &p.checks[e.Check], p.cfg.Checks[e.Check], e.Result.State
	before, wasLive := c.attempts, p.failingLiveCheck() == ""
	c.tried, c.last, c.at = true, e.Result, m.now
	c.awaitsAnswer = p.run.nested.state != NestedServing || p.run.keptDown() || c.awaitsAnswer && answer == model.NoAnswer
	if answer != model.NoAnswer && answer != before.last.State && m.searching(p) {
		p.run.survey = surveyWanted // Something answers, so there may be a server to find.
	}
	if !e.Result.TimedOut || p.state == starting || c.awaitsAnswer {
		c.timingOutSince = time.Time{}
	} else if c.timingOutSince.IsZero() {
		c.timingOutSince = m.now.Add(-p.cfg.CheckTimeout)
	}
	c.silence++
	if answer != model.NoAnswer || p.state == starting || c.awaitsAnswer {
		c.silence = 0
	}
	if answer != model.NoAnswer && !cfg.Kind.OfVolume() {
		p.answered = true
	}
	if main := p.run.Server(p.run.Main()); main != nil && answer != model.NoAnswer && cfg.Kind == model.ProbeCheck {
		main.StartsUntil = time.Time{}
	}
	if p.run.scriptWaits && answer == model.Serving && !cfg.Kind.OfVolume() {
		p.run.leftServing = true
	}
	if p.run.wasReady && answer != model.Serving {
		c.notServing++
	}
	if p.run.wasReady && answer == model.NoAnswer {
		c.noAnswer++
	}
	if p.state == starting {
		return // Failing is what a starting server does.
	}
	if answer == model.NotServing && cfg.Kind == model.DataCheck && p.cfg.Data.ExitOnLoss {
		m.giveUpOn(p, exitcode.DataDir, fmt.Sprintf("%s lost its data directory: %s", p.cfg.Name, e.Result.Detail))
		return
	}
	m.logCheck(p, e.Check, before)
	if failing := p.failingLiveCheck(); failing != "" && wasLive && !p.cfg.ExitOnUnhealthy {
		m.log(model.Error, p, "%s is failing liveness: %s", p.cfg.Name, failing)
	}
}

// expectSilence keeps each check from failing liveness until it has had an answer again.
func (p *program) expectSilence() {
	for i := range p.checks {
		p.checks[i].awaitsAnswer, p.checks[i].silence = true, 0
	}
}

// logCheck tells of a result that differs from the one before.
func (m *Machine) logCheck(p *program, i int, before attempts) {
	cfg, result := p.cfg.Checks[i], p.checks[i].last
	passed, passes := !before.tried || satisfies(before.last, cfg), satisfies(result, cfg)
	switch {
	case passed && !passes:
		m.log(model.Warn, p, "%s fails its check %s", p.cfg.Name, p.finding(i))
	case result.State == model.Serving && result.Detail != "" && result.Detail != before.last.Detail:
		m.log(model.Warn, p, "%s passes its check, with a remark: %s", p.cfg.Name, p.finding(i))
	case !passed && passes:
		m.log(model.Info, p, "%s passes its check %s", p.cfg.Name, result.Name(cfg))
	}
}

// satisfies reports whether a result passes every probe that the check serves.
func satisfies(result model.CheckResult, cfg model.Check) bool {
	return result.State == model.Serving || result.State == model.NotServing && !cfg.Ready
}

func (p *program) earliestReady() time.Time { return p.run.startedAt.Add(p.cfg.Traits.MinUptime) }

func (p *program) startDeadline() time.Time {
	if p.run.heldByNested() {
		return time.Time{}
	}
	return model.Deadline(p.run.startingSince, p.cfg.StartTimeout)
}

// awaitReadiness moves a program on from the state starting.
func (m *Machine) awaitReadiness(p *program) {
	switch {
	case p.run.heldByNested():
	case m.reached(p.earliestReady()) && p.failingReadyCheck() == "":
		p.transition(running)
		p.run.wasReady, p.answered = true, true
		if m.searching(p) {
			p.run.survey, p.run.searchSince = surveyWanted, m.now
		}
		m.do(BecameReady{p.id})
		if p.cfg.HasReadyChecks() {
			m.log(model.Info, p, "%s is ready after %s", p.cfg.Name, text.Duration(m.now.Sub(p.run.startingSince)))
		}
		for i, c := range p.checks {
			if c.last.State == model.Serving {
				m.logCheck(p, i, attempts{}) // A remark that was there from the start has not been told yet.
			}
		}
	case m.reached(p.startDeadline()):
		m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("%s was not ready within the --start-timeout of %s (%s)",
			p.cfg.Name, text.Duration(p.cfg.StartTimeout), p.notReady()))
	}
}

// whyNotLive is the one definition of failing liveness. It returns "" for a program that is live.
func (p *program) whyNotLive() string {
	if p.state != running {
		return ""
	}
	if failing := p.failingLiveCheck(); failing != "" || !p.run.Frozen {
		return failing
	}
	return frozenDetail
}

// hungCheck names a live check that has been timing out for so long that a pod's own probe may have had the
// program stopped, before --check-failures is reached. A refusal does not count, as a preStop hook may have drained the server.
func (p *program) hungCheck(now time.Time) string {
	const tooLong = 10 * time.Second
	for i, c := range p.checks {
		if p.cfg.Checks[i].Live && !c.timingOutSince.IsZero() && now.Sub(c.timingOutSince) >= tooLong {
			return fmt.Sprintf("%s, for %s", p.finding(i), text.Duration(now.Sub(c.timingOutSince).Round(time.Second)))
		}
	}
	return ""
}

const frozenDetail = "frozen by SIGSTOP"

// frozenTooLongAt gives a frozen program the time that a silent one has before candor acts.
func (p *program) frozenTooLongAt() time.Time {
	if !p.run.Frozen || !p.cfg.ExitOnUnhealthy {
		return time.Time{}
	}
	const longest = 100 * 365 * 24 * time.Hour // so that the product cannot overflow
	failures := min(time.Duration(p.cfg.CheckFailures), longest/p.cfg.CheckInterval)
	return p.run.frozenAt.Add(failures * p.cfg.CheckInterval)
}

// watchLiveness acts on failing liveness where no kubelet does.
func (m *Machine) watchLiveness(p *program) {
	if p.cfg.ExitOnUnhealthy && (p.failingLiveCheck() != "" || m.reached(p.frozenTooLongAt())) {
		m.giveUpOn(p, exitcode.Unhealthy, fmt.Sprintf("%s was failing liveness (%s)", p.cfg.Name, p.whyNotLive()))
	}
}

// finding words the last result of one check.
func (p *program) finding(i int) string {
	c := p.checks[i]
	switch {
	case !c.tried:
		return p.cfg.Checks[i].Name + ": no result yet"
	case c.last.Detail == "":
		return c.last.Name(p.cfg.Checks[i]) + ": " + c.last.State.String()
	}
	return c.last.Name(p.cfg.Checks[i]) + ": " + c.last.Detail
}

// failingReadyCheck says what keeps a program that runs from being ready, or "".
func (p *program) failingReadyCheck() string {
	if why := p.startupKeepsUnready(); why != "" {
		return why
	}
	if p.cfg.PIDFile != "" && len(p.run.Servers) == 0 {
		return "the pid file names no running process yet"
	}
	if r := p.run; r.crashed || r.HadServer && len(r.Servers) == 0 && !p.cfg.HasReadyChecks() {
		return serverEndedDetail
	}
	for i, cfg := range p.cfg.Checks {
		// The data directory can only be lost once the program has been ready.
		if c := p.checks[i]; cfg.Ready && c.last.State != model.Serving && (c.tried || cfg.Kind != model.DataCheck) {
			return p.finding(i)
		}
	}
	return ""
}

// failingLiveCheck names a live check that is past --check-failures, or returns "".
func (p *program) failingLiveCheck() string {
	for i, c := range p.checks {
		if p.cfg.Checks[i].Live && c.silence >= p.cfg.CheckFailures {
			return fmt.Sprintf("%s, %s in a row", p.finding(i), text.Count(c.silence, "time"))
		}
	}
	return ""
}
