package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
)

// follow sets the phase that comes after an ending, and words it unless the program stays down.
func (m *Machine) follow(p *program, ending exitcode.Ending) string {
	policy := p.cfg.Restart
	if !p.failedToStart() {
		p.failedStarts = 0
	}
	p.phase = exited
	switch {
	case m.closing != nil || p.stop.abandoned:
	case p.stop.order == Hold:
		p.phase = held
		return "It is held until: candor resume"
	case p.stop.order == Restart:
		return m.restartIn(p, 0, "as ordered")
	case policy.NotOn.Matches(ending):
	case p.bounced() && !ending.Reason.Failure():
		return m.restartIn(p, 0, "as its exit code 0 asks")
	case p.failedToStart():
		if p.failedStarts++; p.failedStarts <= p.cfg.Compat.StartRetries {
			return m.restartIn(p, time.Duration(p.failedStarts)*time.Second, fmt.Sprintf("retry %d of %d", p.failedStarts, p.cfg.Compat.StartRetries))
		}
		m.log(model.Error, p, "%s failed to start %s in a row, and stays down", p.cfg.Name, human.Count(p.failedStarts, "time"))
	case restarts(policy.Mode, ending.Reason) || policy.On.Matches(ending):
		return m.spendBudget(p)
	}
	return ""
}

func restarts(mode model.RestartMode, reason exitcode.Reason) bool {
	switch reason {
	case exitcode.Failed, exitcode.Signaled, exitcode.OOM, exitcode.UnexpectedExit, exitcode.Unhealthy, exitcode.NeverReady:
		return mode != model.Never
	case exitcode.DataDir:
		return false // it would come back empty, which is what the guard is there to prevent
	}
	return mode == model.Always
}

func (m *Machine) spendBudget(p *program) string {
	const enoughToReachMax = 64
	policy := p.cfg.Restart
	p.restarts = slices.DeleteFunc(p.restarts, func(t time.Time) bool { return m.now.Sub(t) >= policy.Window })
	spent, window := len(p.restarts), human.Duration(policy.Window)
	why := fmt.Sprintf("%d of %d allowed in %s", spent+1, policy.Max, window)
	if policy.Max == model.Unlimited {
		p.restarts, why = p.restarts[max(0, spent-enoughToReachMax):], "with no limit"
	} else if spent >= policy.Max {
		m.log(model.Error, p, "%s has used its budget of %s in %s, and stays down; fix the cause, or raise --max-restarts",
			p.cfg.Name, human.Count(spent, "restart"), window)
		return ""
	}
	p.restarts = append(p.restarts, m.now)
	delay := policy.Backoff
	for ; spent > 0 && delay < policy.BackoffMax; spent-- {
		delay = min(2*delay, policy.BackoffMax)
	}
	return m.restartIn(p, delay, why)
}

func (m *Machine) restartIn(p *program, delay time.Duration, why string) string {
	p.phase, p.restartAt = backoff, m.now.Add(delay)
	if delay == 0 {
		return "Restarting it now, " + why
	}
	return fmt.Sprintf("Restarting it in %s, %s", human.Duration(delay), why)
}

func (p *program) bounced() bool {
	return p.cfg.Restart.Bounce && p.wasReady && p.stop.cause == "" && p.status == exitcode.Status{}
}

func (p *program) failedToStart() bool {
	return p.cfg.Compat.RetryStarts && p.stop.cause == "" && (p.group == 0 || p.endedAt.Sub(p.startedAt) < p.cfg.Compat.MinUptime)
}
