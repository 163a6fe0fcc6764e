package machine

import (
	"cmp"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// Every run (one start of a program) ends through one stop.Stop, which signals its processes and waits for them. beginStop creates the Stop
// if candor asks the program to end, and beginStoppingLeftovers does if the program has ended by itself.
// advanceStop then drives the Stop until the run's ending, its reason and exit code, can be decided.

// planStop says how the program is stopped. With no --stop-signal, the program gets the signal that candor received, or else SIGTERM.
func (m *Machine) planStop(p *program, initiator stop.Initiator) stop.Plan {
	plan := stop.Plan{
		Stop: p.cfg.Stop, Program: p.cfg.Name, Initiator: initiator,
		SignalGroup: p.cfg.SignalGroup, SeeksServer: p.seeksServer(), NeverResend: p.run.plainInit,
	}
	received := cmp.Or(m.closing.request.signal, syscall.SIGTERM)
	sig := cmp.Or(p.mapSignal(received), syscall.SIGTERM)
	// Use sig if no stop signal is configured, or if --signal-map produced sig and the configured one is only a database's default.
	if len(plan.Steps) == 0 || plan.StepsFromPreset && p.cfg.SignalMap[received] != 0 && sig != plan.Steps[0].Signal {
		plan.Steps, plan.Repeatable, plan.MayBeRefused = []model.StopStep{{Signal: sig}}, false, false
	}
	plan.MayBeLost = plan.MayBeLost && plan.Repeatable && !p.run.wasReady
	if p.run.heldByNested() || plan.PreStopFromPreset && !p.mayHaveServer() {
		plan.PreStop = nil // This container has no database for the pre-stop command to talk to.
	}
	return plan
}

// mayHaveServer reports whether a database server may be running: candor has found its process, a health check has had an answer from it,
// or candor does not look for a server and so cannot tell.
func (p *program) mayHaveServer() bool {
	for i, check := range p.cfg.Checks {
		if check.FindsServer && p.checks[i].last.State != model.NoAnswer {
			return true
		}
	}
	return !p.lacksServer()
}

// stopForFailure stops a program in which candor has found a failure. The failure is the ending's reason, however cleanly the stop goes.
func (m *Machine) stopForFailure(p *program, failure exitcode.Reason, detail string) {
	if p.run.awaitsReplacement {
		m.beginStoppingLeftovers(p)
		return
	}
	plan := m.planStop(p, stop.ByCandor)
	plan.Timeout = cmp.Or(plan.Timeout, stop.FallbackTimeout)
	m.log(model.Error, p, "%s; stopping it, with KILL after %s (--stop-timeout)", detail, text.Duration(plan.Timeout))
	if p.cfg.Main {
		m.emit(StopBegan{Detail: detail})
	}
	m.beginStop(p, plan, failure, detail)
}

// beginStop asks a program that is starting or running to end. trigger is why, and becomes the ending's reason if the stop goes well.
func (m *Machine) beginStop(p *program, plan stop.Plan, trigger exitcode.Reason, detail string) {
	r := p.run
	if r.awaitsReplacement {
		m.beginStoppingLeftovers(p) // The server has crashed and has not been replaced, so the crash is what has ended the run.
		return
	}
	if r.reset.state == recovering {
		trigger, detail = p.resetReason()
		r.reset.state = stoppedForReset
	}
	p.transition(stopping)
	r.trigger, r.triggerDetail, r.oomKill.beforeStop = trigger, detail, r.oomKill.happened()
	if trigger == exitcode.Stopped {
		m.log(model.Info, p, "stopping %s with SIG%s (%s)", p.cfg.Name, signals.Name(plan.Steps[0].Signal), detail)
	} else if plan.Initiator == stop.ByRequest {
		m.log(model.Warn, p, "%s; stopping it", detail)
	}
	// Let the entry point finish creating a new database, unless the stop is for a failure such as a start timeout, which cannot wait.
	if r.inFirstBoot() && plan.Initiator != stop.ByCandor {
		plan.AwaitSetup, r.startup.stopMayWait, r.snapshotNeed = true, true, snapshotWanted
	}
	m.createStop(p, plan)
}

// beginStoppingLeftovers moves a run to the state draining. Its tracked process (the server if known, else the command)
// has ended, and the leftovers are the processes that still run.
func (m *Machine) beginStoppingLeftovers(p *program) {
	r, byItself := p.run, p.active()
	p.transition(draining)
	r.trackedEndedAt, r.Frozen, r.reset.canaryPID = m.now, false, 0
	if byItself {
		plan := m.planStop(p, stop.ByItself)
		if r.commandExit.status == exitZero && p.cfg.PIDFile == "" && len(r.serverExits) == 0 && !r.HadServer && !r.nested.joined {
			plan.CompletedText = fmt.Sprintf("%s completed after %s", p.cfg.Name, text.Duration(m.now.Sub(r.startedAt)))
		}
		m.createStop(p, plan)
	}
	r.stop.BeginStoppingLeftovers()
}

func (m *Machine) createStop(p *program, plan stop.Plan) {
	m.emit(EndChecks{p.id})
	for _, server := range p.run.Servers {
		m.watchServerInStop(p, server)
	}
	p.run.stop, p.run.stopBegan = stop.Begin(plan, &p.run.Processes, stopHost{m, p}), m.now
	m.applyStopTimeout(p.run.stop)
}

func (m *Machine) advanceStop(p *program) {
	r, s := p.run, p.run.stop
	m.advanceSetupWait(p)
	if p.state == stopping && r.Tracked() == 0 {
		m.beginStoppingLeftovers(p) // The command has ended, and the pid file has named nothing yet.
	}
	s.Advance(m.childless || r.plainInit)
	if s.Over() && r.stopOverAt.IsZero() {
		r.stopOverAt = m.now
		if r.inFirstBoot() {
			r.snapshotNeed = snapshotWanted // One more snapshot shows what the run has left in the data directory.
		}
		if s.Stage() == stop.Abandoned {
			m.abandon(p)
		}
	}
	if m.reached(p.decideAt()) && (r.snapshotNeed == snapshotFresh || !r.inFirstBoot()) {
		m.endRun(p)
	}
}

// abandon records the command and the servers that have survived SIGKILL as if they had died of it.
func (m *Machine) abandon(p *program) {
	m.hasUnkillable = true
	for p.run.Tracked() != 0 {
		Exited{PID: p.run.Tracked(), Status: exitcode.Status{Signal: syscall.SIGKILL}}.applyTo(m)
	}
}

// watchServerInStop asks for a ServerReported event when a server finishes starting or begins to shut down. The stop needs the first
// if a signal could hang the starting server, and the second to learn whether a script above the server has already signalled it.
func (m *Machine) watchServerInStop(p *program, server stop.Server) {
	if isStarting := m.now.Before(server.NoSignalBefore); isStarting || server.PID != p.run.CommandPID {
		m.emit(WatchServer{p.id, server.PID, isStarting})
	}
}

func (e ServerReported) applyTo(m *Machine) {
	if p := m.programIn(e.Run, stopping, draining); p != nil {
		if s := p.run.Server(e.PID); s != nil {
			s.NoSignalBefore, s.ShuttingDown = time.Time{}, s.ShuttingDown || e.ShuttingDown
		}
	}
}

func (e PreStopEnded) applyTo(m *Machine) {
	if p := m.programIn(e.Run, stopping, draining); p != nil {
		p.run.stop.PreStopEnded()
	}
}

func (e StopRefused) applyTo(m *Machine) {
	if p := m.programIn(e.Run, stopping, draining); p != nil {
		p.run.stop.ServerRefused()
	}
}

// stopHost implements stop.Host. It turns a stop's actions, such as sending a signal, into effects for the machine's caller to carry out.
type stopHost struct {
	m *Machine
	p *program // nil in the container's last stop, of the processes that belong to no program
}

func (h stopHost) Now() time.Time                        { return h.m.now }
func (h stopHost) Send(to model.PID, sig syscall.Signal) { h.m.emit(Send{to, sig}) }
func (h stopHost) RunPreStop()                           { h.m.emit(RunPreStop{h.p.id}) }
func (h stopHost) KillPreStop()                          { h.m.emit(KillPreStop{h.p.id}) }

func (h stopHost) Log(level model.Level, format string, args ...any) {
	h.m.log(level, h.p, format, args...)
}

func (h stopHost) IsOtherProgramsGroup(group model.PID) bool {
	return slices.ContainsFunc(h.m.programs, func(p *program) bool { return p != h.p && p.hasRun() && p.run.Group == group })
}
