package machine

import (
	"cmp"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// Programs returns the current status of each program, sharing no memory with the machine.
func (m *Machine) Programs() []model.ProgramStatus {
	list := make([]model.ProgramStatus, len(m.programs))
	for i, p := range m.programs {
		status := model.ProgramStatus{
			Name: p.cfg.Name, Main: p.cfg.Main, Preset: p.cfg.Preset, State: p.publicState(), Detail: p.statusDetail(),
			Restarts: max(0, p.starts-1), NotLive: p.whyNotLive(), NotReady: p.whyNotReady(),
		}
		if status.NotReady == "" && m.phase != open {
			status.NotReady = "the container is stopping"
		}
		status.Ready = status.NotReady == ""
		if !p.hasAnswered && status.State != model.Held {
			status.NotStarted = status.NotReady
		}
		if p.trackedAlive() {
			status.PID = int(p.run.Tracked())
		}
		if p.hasRun() {
			status.StartedAt = p.run.startedAt.UTC()
		}
		p.addCheckStatuses(&status)
		list[i] = status
	}
	return list
}

// publicState returns the state as users see it.
func (p *program) publicState() model.State {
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

// statusDetail says what a program is waiting for, or what is wrong with it.
func (p *program) statusDetail() string {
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
		return p.whyRunNotReady()
	case stopping, draining:
		return cmp.Or(p.run.triggerDetail, "waiting for the processes that it left")
	case backoff, held, exited:
		if p.lastEnding != nil {
			return "its last ending was " + string(p.lastEnding.Reason)
		}
	}
	return ""
}

// whyNotReady says why a readiness probe fails, or returns "".
func (p *program) whyNotReady() string {
	state, detail := p.publicState(), p.statusDetail()
	switch {
	case state == model.Running:
		return detail
	case detail == "":
		return string(state)
	}
	return string(state) + ": " + detail
}

// whyNotLive says why a liveness probe fails, or returns "". The probe goes on failing while candor stops the program for a failure.
func (p *program) whyNotLive() string {
	if p.state == exited || p.inStop() && p.run.stop.Initiator() == stop.ByCandor {
		return p.whyNotReady()
	}
	return p.livenessFailure()
}

func (p *program) addCheckStatuses(status *model.ProgramStatus) {
	for i, cfg := range p.cfg.Checks {
		c := p.checks[i]
		if cfg.Kind.OfVolume() && (c.tried || p.hasRun()) {
			upSoFar := status.DataDirUp == nil || *status.DataDirUp
			status.DataDirUp = new(upSoFar && (!c.tried || c.last.State == model.Serving))
		}
		add := func(probe model.Probe, up bool, failures uint64) {
			status.Checks = append(status.Checks, model.CheckStatus{
				Probe: probe, Name: c.last.Name(cfg), Up: up && p.trackedAlive(), Detail: c.last.Detail, Failures: failures,
			})
		}
		if cfg.Ready {
			add(model.ReadyProbe, c.last.State == model.Serving, c.readyFailures)
		}
		if cfg.Live {
			add(model.LiveProbe, c.last.State != model.NoAnswer, c.liveFailures)
		}
	}
}
