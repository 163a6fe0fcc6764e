package machine

import (
	"cmp"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// Programs returns the present condition of each program, sharing no memory with the machine.
func (m *Machine) Programs() []model.ProgramStatus {
	list := make([]model.ProgramStatus, len(m.programs))
	for i, p := range m.programs {
		view := model.ProgramStatus{
			Name: p.cfg.Name, Main: p.cfg.Main, Preset: p.cfg.Preset, State: p.shownState(), Detail: p.detail(), Restarts: max(0, p.starts-1),
			NotLive: p.notLive(), NotReady: p.notReady(),
		}
		if view.NotReady == "" && m.phase != open {
			view.NotReady = "the container is stopping"
		}
		view.Ready = view.NotReady == ""
		if !p.answered && view.State != model.Held {
			view.NotStarted = view.NotReady
		}
		if p.mainLives() {
			view.PID = int(p.run.Main())
		}
		if p.hasProcesses() {
			view.StartedAt = p.run.startedAt.UTC()
		}
		p.describeChecks(&view)
		list[i] = view
	}
	return list
}

// shownState returns the state as users see it.
func (p *program) shownState() model.State {
	switch p.state {
	case running:
		return model.Running
	case stopping, draining:
		return model.Stopping
	case backoff:
		return model.Backoff
	case held:
		return model.Held
	case exited:
		return model.Exited
	case starting:
		if p.run.heldByNested() {
			return model.Held
		}
	case preparing:
		if p.blocked.Held {
			return model.Held
		}
	}
	return model.Starting
}

// detail says what a program is waiting for, or what is wrong with it.
func (p *program) detail() string {
	switch p.state {
	case waiting:
		if len(p.cfg.After) > 0 {
			return "waiting for " + strings.Join(p.cfg.After, ", ")
		}
	case preparing:
		return p.blocked.Detail
	case starting, running:
		if p.run.Frozen {
			return frozenDetail
		}
		return p.failingReadyCheck()
	case stopping, draining:
		return cmp.Or(p.run.detail, "waiting for the processes that it left")
	case backoff, held, exited:
		if p.last != nil {
			return "its last ending was " + string(p.last.Reason)
		}
	}
	return ""
}

// notReady says why a readiness probe fails, or returns "".
func (p *program) notReady() string {
	state, detail := p.shownState(), p.detail()
	switch {
	case state == model.Running:
		return detail
	case detail == "":
		return string(state)
	}
	return string(state) + ": " + detail
}

// notLive says why a liveness probe fails, or returns "". It goes on failing once candor has given up on the program.
func (p *program) notLive() string {
	if p.state == exited || p.ending() && p.run.stop.Origin() == stop.Candor {
		return p.notReady()
	}
	return p.whyNotLive()
}

func (p *program) describeChecks(view *model.ProgramStatus) {
	for i, cfg := range p.cfg.Checks {
		c := p.checks[i]
		if cfg.Kind.OfVolume() && (c.tried || p.hasProcesses()) {
			view.DataDirUp = new((view.DataDirUp == nil || *view.DataDirUp) && (!c.tried || c.last.State == model.Serving))
		}
		add := func(probe model.Probe, up bool, failures uint64) {
			view.Checks = append(view.Checks, model.CheckStatus{
				Probe: probe, Name: c.last.Name(cfg), Up: up && p.mainLives(), Detail: c.last.Detail, Failures: failures,
			})
		}
		if cfg.Ready {
			add(model.ReadyProbe, c.last.State == model.Serving, c.notServing)
		}
		if cfg.Live {
			add(model.LiveProbe, c.last.State != model.NoAnswer, c.noAnswer)
		}
	}
}
