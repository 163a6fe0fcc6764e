package machine

import (
	"syscall"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// beginSweep stops what no program owned, as the leftovers of a stop with no main process.
func (m *Machine) beginSweep() {
	if m.childless || m.cfg.Traits.AbandonLeftovers || m.abandoned {
		m.finish("")
		return
	}
	plan := stop.Plan{Program: "the container", Origin: stop.Itself, Stop: model.Stop{
		Steps: []model.StopStep{{Signal: syscall.SIGTERM}}, LeftoverTimeout: m.lead().cfg.Stop.LeftoverTimeout,
	}}
	if m.closing.requested() {
		plan.Origin = stop.Request
	}
	sweep := stop.Begin(plan, &stop.Processes{}, stopWorld{m: m})
	sweep.MainEnded()
	if m.closing.requested() {
		sweep.KillAfter(m.closing.requestedAt, m.cfg.StopTimeout)
	}
	m.phase, m.closing.sweep = sweeping, sweep
	m.log(model.Debug, nil, "stopping the processes that belong to no program")
}

func (m *Machine) advanceSweep() {
	sweep := m.closing.sweep
	sweep.Advance(m.childless)
	if sweep.Over() {
		m.finish(sweep.Killed())
	}
}

// finish gives the container's ending. killed is what the sweep had to KILL, which spoils a success.
func (m *Machine) finish(killed string) {
	verdict := exitcode.Ending{Reason: exitcode.Stopped}.WithStory(exitcode.Story{Event: "all programs were stopped (" + m.closing.detail + ")"})
	if m.closing.verdict != nil {
		verdict = *m.closing.verdict
	}
	if killed != "" && !verdict.Reason.Failure() {
		first := m.lead()
		verdict = first.cfg.Exit.Map.Apply(exitcode.Policy{}.Decide(exitcode.Facts{Program: "the last program", Uptime: first.lastUptime, Killed: killed}))
	}
	m.phase = finished
	m.do(Finish{verdict})
}
