package machine

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// result is how a run, or a start that was refused, has ended: all that the restart policy and the history go by.
type result struct {
	verdict
	death     Death
	cause     model.Cause
	startedAt time.Time
	wasReady  bool
	then      model.Verb // what an administrator wants next, if anything
	abandoned bool       // its processes are not all gone, so nothing may start beside them
	halfMade  bool       // it has left the mark of a set-up that did not finish
	refused   bool       // it never had a process
}

// concludeAt returns when the record of a run is complete, or the zero time while its stop is not over.
func (p *program) concludeAt() time.Time {
	r := p.run
	if r.stopOverAt.IsZero() {
		return time.Time{}
	}
	if r.stop.Stage() == stop.Finished && (len(r.Servers) > 0 && !r.plainInit || r.awaitsEvidence()) {
		return r.stopOverAt.Add(driverTimeout)
	}
	// Kubernetes sends its signal only after the preStop hook, so an ending that a request would explain waits for one.
	if asked := r.record; r.world.Kubernetes && r.request.Signal == 0 {
		asked.request, asked.requestedAt = Signal{Signal: syscall.SIGTERM}, r.mainEndedAt
		if (decide(r.record).Reason.Failure() || r.isJob()) && decide(asked).Reason == exitcode.Stopped {
			return r.mainEndedAt.Add(newsLag)
		}
	}
	return r.stopOverAt
}

func (m *Machine) conclude(p *program) {
	r := p.run
	p.lastUptime = r.mainEndedAt.Sub(r.startedAt)
	setupCause := m.concludeSetup(p)
	r.killed, r.memory, r.survived = r.stop.Killed(), m.memory, p.survived
	v := decide(r.record)
	death := deathOf(v.by)
	if r.reset.state == stoppedForReset {
		death = deathOf(r.reset.crash) // and not the clean stop that candor made once the server had recovered
	}
	if r.reason != "" && !v.ByItself {
		death.StopTook = m.now.Sub(r.stopBegan)
	}
	m.end(p, result{
		verdict: v, death: death, cause: setupCause, startedAt: r.startedAt, wasReady: r.wasReady, then: r.then,
		abandoned: r.stop.Stage() == stop.Abandoned, halfMade: r.unfinishedSetup != "" && r.startup.marked,
	})
}

func deathOf(e exit) Death { return Death{DiedAt: e.at, Status: e.status} }

// end records an ending, and moves the program on to whatever follows.
func (m *Machine) end(p *program, r result) {
	if !r.relayed {
		r.Program = p.cfg.Name
	}
	p.last = &r.Ending
	m.do(Release{p.id})
	next, words := m.follow(p, r)
	p.transition(next)
	m.do(Ended{
		Run: p.id, Ending: r.Ending, Death: r.death, Cause: r.cause, StartedAt: r.startedAt, EndedAt: m.now, Next: words,
		NeverReady: p.cfg.HasReadyChecks() && !r.wasReady, Relayed: r.relayed,
		Bystander: m.closing.verdict != nil && r.Reason == exitcode.Stopped,
	})
	if next == backoff && p.cfg.Main && m.world.Kubernetes && !r.bounced && r.then == "" {
		m.log(model.Warn, p, "Kubernetes does not see or count a restart in place; use --restart never to let it")
	}
	m.replyToStop(p, r)
	if next == exited {
		m.retire(p)
	}
}
