package lifecycle

import (
	"fmt"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
)

// check is what the attempts of one check have found in this run.
type check struct {
	tried   bool
	last    model.Result
	excused bool // from liveness until it answers, as a nested candor has stopped the database
	silence int  // attempts in a row with no answer
}

// failures counts one check's failed attempts over all runs, from when each was first ready.
type failures struct{ notServing, noAnswer uint64 }

func (e Checked) applyTo(m *Machine) {
	p := m.current(e.Run, active)
	if p == nil || p.stop != nil {
		return
	}
	c, cfg := &p.checks[e.Check], p.cfg.Checks[e.Check]
	wasUp := !c.tried || passes(cfg, c.last)
	wasFailing, lastDetail := p.failingLiveCheck() != "", c.last.Detail
	c.tried, c.last = true, e.Result
	up := passes(cfg, e.Result)
	c.excused = p.resting || c.excused && e.Result.State == model.NoAnswer
	if c.silence++; e.Result.State != model.NoAnswer || !p.wasReady || c.excused {
		c.silence = 0
	}
	if e.Result.State != model.NoAnswer && cfg.Kind != model.DataCheck && cfg.Kind != model.DiskCheck {
		p.answered = true
	}
	if !p.wasReady {
		return // failing is what a starting server does
	}
	if e.Result.State != model.Serving {
		p.checkFailures[e.Check].notServing++
	}
	if e.Result.State == model.NoAnswer {
		p.checkFailures[e.Check].noAnswer++
	}
	switch {
	case e.Result.State == model.NotServing && cfg.Kind == model.DataCheck && p.cfg.Data.ExitOnLoss:
		m.giveUpOn(p, exitcode.DataDir, fmt.Sprintf("%s lost its data directory: %s", p.cfg.Name, e.Result.Detail))
	case wasUp && !up:
		m.log(model.Warn, p, "%s fails its check %s", p.cfg.Name, p.finding(e.Check))
	case e.Result.State == model.Serving && e.Result.Detail != "" && e.Result.Detail != lastDetail:
		m.log(model.Warn, p, "%s passes its check, with a remark: %s", p.cfg.Name, p.finding(e.Check))
	case !wasUp && up:
		m.log(model.Info, p, "%s passes its check %s", p.cfg.Name, cfg.Name)
	}
	if failing := p.failingLiveCheck(); failing != "" && !wasFailing && !p.cfg.ExitOnUnhealthy {
		m.log(model.Error, p, "%s is failing liveness: %s", p.cfg.Name, failing)
	}
}

// passes reports whether a result satisfies every probe that the check serves.
func passes(cfg model.Check, result model.Result) bool {
	return result.State == model.Serving || result.State == model.NotServing && !cfg.Ready
}

func (m *Machine) watchHealth(p *program) {
	switch {
	case p.wasReady:
		if failing := p.failingLiveCheck(); failing != "" && p.cfg.ExitOnUnhealthy {
			m.giveUpOn(p, exitcode.Unhealthy, fmt.Sprintf("%s was failing liveness (%s)", p.cfg.Name, failing))
		}
	case m.due(p.startedAt.Add(p.cfg.Compat.MinUptime)) && p.failingReadyCheck() == "":
		p.wasReady, p.answered = true, true
		m.do(BecameReady{p.id})
		if p.cfg.HasReadyChecks() {
			m.log(model.Info, p, "%s is ready after %s", p.cfg.Name, human.Duration(m.now.Sub(p.startedAt)))
		}
	case m.due(limit(p.startedAt, p.cfg.StartTimeout)):
		m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("%s was not ready within the --start-timeout of %s (%s)",
			p.cfg.Name, human.Duration(p.cfg.StartTimeout), p.notReady()))
	case p.watchedForStall():
		m.poll(min(p.cfg.StallTimeout/4, 5*time.Second))
	}
}

func (p *program) finding(i int) string {
	c := p.checks[i]
	switch {
	case !c.tried:
		return p.cfg.Checks[i].Name + ": no result yet"
	case c.last.Detail == "":
		return p.cfg.Checks[i].Name + ": " + c.last.State.String()
	}
	return p.cfg.Checks[i].Name + ": " + c.last.Detail
}

// failingReadyCheck says what keeps a running program from being ready, or "".
func (p *program) failingReadyCheck() string {
	if p.cfg.PIDFile != "" && p.database == 0 {
		return "the pid file names no running process yet"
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
			return fmt.Sprintf("%s, %s in a row", p.finding(i), human.Count(c.silence, "time"))
		}
	}
	return ""
}
