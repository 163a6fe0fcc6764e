package lifecycle

import (
	"cmp"
	"strings"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
)

// Programs returns the present condition of each program, sharing no memory with the machine.
func (m *Machine) Programs() []status.Program {
	list := make([]status.Program, len(m.programs))
	for i, p := range m.programs {
		view := status.Program{
			Name: p.cfg.Name, Main: p.cfg.Main, State: p.state(), Detail: p.detail(), Restarts: max(0, p.starts-1),
			NotLive: p.notLive(), NotReady: p.notReady(),
		}
		if view.NotReady == "" && m.closing != nil {
			view.NotReady = "the container is stopping"
		}
		view.Ready = view.NotReady == ""
		if !p.answered && view.State != status.Held {
			view.NotStarted = view.NotReady
		}
		if p.phase == active {
			view.PID = int(p.subject())
		}
		if p.live() {
			view.StartedAt = p.startedAt.UTC()
		}
		p.describeChecks(&view)
		list[i] = view
	}
	return list
}

func (p *program) state() status.State {
	switch {
	case p.phase == held, p.phase == preparing && p.blocked.Held:
		return status.Held
	case p.phase == backoff:
		return status.Backoff
	case p.phase == exited:
		return status.Exited
	case p.live() && p.stop != nil:
		return status.Stopping
	case p.phase == active && p.wasReady:
		return status.Running
	}
	return status.Starting
}

func (p *program) detail() string {
	switch {
	case p.phase == waiting && len(p.cfg.After) > 0:
		return "waiting for " + strings.Join(p.cfg.After, ", ")
	case p.phase == preparing:
		return p.blocked.Detail
	case p.live() && p.stop != nil:
		return cmp.Or(p.stop.detail, "waiting for the processes that it left")
	case p.phase == active && p.frozen:
		return "frozen by SIGSTOP"
	case p.phase == active:
		return p.failingReadyCheck()
	case p.last != nil && p.phase != waiting:
		return "its last ending was " + string(p.last.Reason)
	}
	return ""
}

func (p *program) notReady() string {
	state, detail := p.state(), p.detail()
	switch {
	case state == status.Running:
		return detail
	case detail == "":
		return string(state)
	}
	return string(state) + ": " + detail
}

func (p *program) notLive() string {
	switch state := p.state(); {
	case state == status.Exited, state == status.Stopping && p.stop.own:
		return p.notReady()
	case state == status.Running && p.frozen:
		return cmp.Or(p.failingLiveCheck(), p.detail())
	case state == status.Running:
		return p.failingLiveCheck()
	}
	return ""
}

func (p *program) describeChecks(view *status.Program) {
	for i, cfg := range p.cfg.Checks {
		var c check
		if p.checks != nil {
			c = p.checks[i]
		}
		if (cfg.Kind == model.DataCheck || cfg.Kind == model.DiskCheck) && (c.tried || p.live()) {
			view.DataDirUp = new((view.DataDirUp == nil || *view.DataDirUp) && (!c.tried || c.last.State == model.Serving))
		}
		add := func(probe status.Probe, up bool, failures uint64) {
			view.Checks = append(view.Checks, status.Check{
				Probe: probe, Name: cfg.Name, Up: up && p.phase == active, Detail: c.last.Detail, Failures: failures,
			})
		}
		if cfg.Ready {
			add(status.Ready, c.last.State == model.Serving, p.checkFailures[i].notServing)
		}
		if cfg.Live {
			add(status.Live, c.last.State != model.NoAnswer, p.checkFailures[i].noAnswer)
		}
	}
}
