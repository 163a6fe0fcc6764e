package machine

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// follow chooses the state that comes after an ending, and words it unless the program stays down.
func (m *Machine) follow(p *program, r result) (next state, words string) {
	policy := p.cfg.Restart
	if !r.tooSoon {
		p.failedStarts = 0
	}
	switch {
	case m.phase != open || r.abandoned:
	case r.then == model.VerbHold:
		return held, "It is held until: candor resume"
	case r.then == model.VerbRestart:
		return m.restartIn(p, 0, "as ordered")
	case policy.NotOn.Matches(r.Ending), r.halfMade && p.cfg.Data.RequireSetup:
	case r.bounced && !r.Reason.Failure():
		return m.restartIn(p, 0, "as its exit code 0 asks")
	case r.tooSoon:
		return m.retryStart(p)
	case restarts(policy.Mode, r.Reason) || policy.On.Matches(r.Ending):
		return m.spendBudget(p, r.refused)
	}
	return exited, ""
}

func restarts(mode model.RestartMode, reason exitcode.Reason) bool {
	switch reason {
	case exitcode.Failed, exitcode.Signaled, exitcode.OOM, exitcode.UnexpectedExit, exitcode.Unhealthy, exitcode.NeverReady:
		return mode != model.Never
	case exitcode.DataDir:
		return false // It would come back empty, which is what the guard is there to prevent.
	}
	return mode == model.Always
}

// retryStart follows supervisord, which waits a second longer after each start that fails.
func (m *Machine) retryStart(p *program) (state, string) {
	p.failedStarts++
	if most := p.cfg.Traits.StartRetries; p.failedStarts <= most {
		return m.restartIn(p, time.Duration(p.failedStarts)*time.Second, fmt.Sprintf("retry %d of %d", p.failedStarts, most))
	}
	m.log(model.Error, p, "%s failed to start %s in a row, and stays down", p.cfg.Name, text.Count(p.failedStarts, "time"))
	return exited, ""
}

func (m *Machine) spendBudget(p *program, refused bool) (state, string) {
	const enoughToReachMax = 64 // doublings, so an unlimited budget need not remember more restarts
	policy := p.cfg.Restart
	if refused && policy.Backoff == 0 {
		policy.Backoff = time.Second // With no process to wait for, nothing else would pace the attempts.
	}
	p.restarts = slices.DeleteFunc(p.restarts, func(t time.Time) bool { return m.now.Sub(t) >= policy.Window })
	spent, window := len(p.restarts), text.Duration(policy.Window)
	why := fmt.Sprintf("%d of %d allowed in %s", spent+1, policy.Max, window)
	if policy.Max == model.Unlimited {
		p.restarts, why = p.restarts[max(0, spent-enoughToReachMax):], "with no limit"
	} else if spent >= policy.Max {
		m.log(model.Error, p, "%s has used its budget of %s in %s, and stays down; fix the cause, or raise --max-restarts",
			p.cfg.Name, text.Count(spent, "restart"), window)
		return exited, ""
	}
	p.restarts = append(p.restarts, m.now)
	delay := policy.Backoff
	for ; spent > 0 && delay < policy.BackoffMax; spent-- {
		delay = min(2*delay, policy.BackoffMax)
	}
	return m.restartIn(p, delay, why)
}

func (m *Machine) restartIn(p *program, delay time.Duration, why string) (state, string) {
	p.restartAt = m.now.Add(delay)
	if delay == 0 {
		return backoff, "Restarting it now, " + why
	}
	return backoff, fmt.Sprintf("Restarting it in %s, %s", text.Duration(delay), why)
}
