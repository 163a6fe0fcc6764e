package machine

import (
	"fmt"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// stateAfter applies the restart policy to a program that has just ended, and returns its next state.
// description tells the user what happens next, such as "Restarting it now", and is empty if the program has exited for good.
func (m *Machine) stateAfter(p *program, o outcome) (next state, description string) {
	policy := p.cfg.Restart
	if !o.failedStart {
		p.failedStarts = 0
	}
	switch {
	case m.phase != open || o.abandoned:
	case o.adminVerb == model.VerbHold:
		return held, "It is held until: candor resume"
	case o.adminVerb == model.VerbRestart:
		return m.restartIn(p, 0, "as ordered")
	case policy.NotOn.Matches(o.Ending), o.leftSetupMarker && p.cfg.Data.RequireSetup:
	case o.wantsRestart && !o.Reason.Failure():
		return m.restartIn(p, 0, "as its exit code 0 asks")
	case o.failedStart:
		return m.retryStart(p)
	case modeRestarts(policy.Mode, o.Reason) || policy.On.Matches(o.Ending):
		return m.restartWithinBudget(p, o.neverSpawned)
	}
	return exited, ""
}

func modeRestarts(mode model.RestartMode, reason exitcode.Reason) bool {
	switch reason {
	case exitcode.Failed, exitcode.Signaled, exitcode.OOM, exitcode.UnexpectedExit, exitcode.Unhealthy, exitcode.NeverReady:
		return mode != model.Never
	case exitcode.DataDir:
		return false // The data directory was lost or refused, and a restart could bring the database back empty.
	}
	return mode == model.Always
}

// retryStart waits a second longer after each start that fails, as supervisord does.
func (m *Machine) retryStart(p *program) (state, string) {
	p.failedStarts++
	if limit := p.cfg.Traits.StartRetries; p.failedStarts <= limit {
		return m.restartIn(p, time.Duration(p.failedStarts)*time.Second, fmt.Sprintf("retry %d of %d", p.failedStarts, limit))
	}
	m.log(model.Error, p, "%s failed to start %s in a row, and stays down", p.cfg.Name, text.Count(p.failedStarts, "time"))
	return exited, ""
}

// restartWithinBudget restarts a program with exponential backoff, unless it has used up --max-restarts.
func (m *Machine) restartWithinBudget(p *program, neverSpawned bool) (state, string) {
	// Each recent restart doubles the delay, and 64 doublings reach any maximum. So with no limit on restarts, older ones can be forgotten.
	const maxDoublings = 64
	policy := p.cfg.Restart
	if neverSpawned && policy.Backoff == 0 {
		policy.Backoff = time.Second // A start that is refused fails at once, so with no delay the retries would spin.
	}
	p.recentRestarts = slices.DeleteFunc(p.recentRestarts, func(t time.Time) bool { return m.now.Sub(t) >= policy.Window })
	spent, window := len(p.recentRestarts), text.Duration(policy.Window)
	why := fmt.Sprintf("%d of %d allowed in %s", spent+1, policy.Max, window)
	if policy.Max == model.Unlimited {
		p.recentRestarts, why = p.recentRestarts[max(0, spent-maxDoublings):], "with no limit"
	} else if spent >= policy.Max {
		m.log(model.Error, p, "%s has used its budget of %s in %s, and stays down; fix the cause, or raise --max-restarts",
			p.cfg.Name, text.Count(spent, "restart"), window)
		return exited, ""
	}
	p.recentRestarts = append(p.recentRestarts, m.now)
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
