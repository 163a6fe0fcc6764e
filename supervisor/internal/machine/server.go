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
	"github.com/candor-init/candor/supervisor/internal/machine/server"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// A run goes on while its command does, or under a pid file while its server does. A crash that it may survive
// is recorded exactly once: as an ending within the run when a server is back, or else as the ending of the run itself.

// successorWait is how long a wrapper has to replace a server that has crashed, or a temporary one in a pid file.
const successorWait = 30 * time.Second

const serverEndedDetail = "its server has ended"

func (m *Machine) commandEnded(p *program, ended exit, name string) {
	r := p.run
	if r.firstBoot() {
		r.startup.EndedAs(name)
	}
	wasServer := r.Server(ended.pid) != nil
	r.command, r.Command = ended, 0
	if wasServer {
		m.serverEnded(p, ended)
	} else if m.seeksByName(p) && slices.Contains(p.cfg.Server.Names, name) {
		ended.born = r.startedAt // It has become the server between two surveys.
		r.addServer(ended)
	}
	if sig := p.rewrite(syscall.SIGTERM); p.cfg.Traits.TermGroupAtEnd && sig != 0 && p.mainLives() {
		m.do(Send{-r.Group, sig})
	}
	// The process in a pid file is meant to outlive its launcher, though not a manager or a set-up that fails beside it.
	up, launched := len(r.Servers) > 0, p.cfg.PIDFile != "" && !wasServer || m.mayHaveLeftDaemon(p)
	goesOn := p.state == stopping && up || p.undisturbed() && launched && (ended.status == success || up && !r.wasReady && !p.settingUp())
	if p.mainLives() && !goesOn {
		m.mainEnded(p)
	}
}

// mayHaveLeftDaemon is for a script that exits 0 after `redis-server --daemonize yes`, whose daemon supervisord would let run on.
func (m *Machine) mayHaveLeftDaemon(p *program) bool {
	r := p.run
	return p.cfg.Traits.FollowsDaemon && m.seeksByName(p) && p.undisturbed() && r.Command == 0 && r.command.status == success && (len(r.Servers) > 0 || !r.wasReady)
}

func (m *Machine) serverEnded(p *program, ended exit) {
	r := p.run
	live, adopted := r.Server(ended.pid), ended.group != 0 // Only a child's end comes with its group.
	r.ranBeside = r.ranBeside || adopted && r.Command != 0
	ended.born, ended.group, ended.daemon = live.Born, live.Group, live.Daemon
	// A set-up's commands may all have run between two surveys.
	ended.temporary, ended.inSetup = live.Temporary || p.settingUp(), live.Temporary && p.settingUp()
	r.Frozen = r.Frozen && ended.pid != r.Main()
	r.Servers = slices.DeleteFunc(r.Servers, func(s stop.Server) bool { return s.PID == ended.pid })
	r.addServer(ended)
	r.HadServer, r.searchSince = true, m.now
	if len(r.Servers) > 0 || !p.mainLives() {
		return
	}
	if r.reset.state != stoppedForReset {
		r.reset = reset{}
	}
	p.forgetAnswers(serverEndedDetail)
	// With a pid file the user has asked for the container to end with that process, once it has been ready.
	endsRun := p.state == stopping && !p.stopAwaitsSetup() || p.cfg.PIDFile != "" && p.state == running
	if wasLauncher := !ended.daemon && m.mayHaveLeftDaemon(p); endsRun || r.Command == 0 && !wasLauncher {
		m.mainEnded(p)
	} else if r.wasReady && !ended.unread && !r.failed(ended) {
		m.log(model.Info, p, "the server of %s (pid %d) has shut down, and its wrapper still runs", p.cfg.Name, ended.pid)
	}
}

// mainEnded begins the end of a run. From here on only leftovers remain.
func (m *Machine) mainEnded(p *program) {
	r, unasked := p.run, p.undisturbed()
	p.transition(draining)
	r.mainEndedAt, r.Frozen, r.reset.canary = m.now, false, 0
	if unasked {
		plan := m.plan(p, stop.Itself)
		if r.command.status == success && p.cfg.PIDFile == "" && len(r.servers) == 0 && !r.nested.joined {
			plan.Completed = fmt.Sprintf("%s completed after %s", p.cfg.Name, text.Duration(m.now.Sub(r.startedAt)))
		}
		m.attachStop(p, plan)
	}
	r.stop.MainEnded()
}

// crashes returns the failures of servers that the run has still to answer for. A temporary
// server that ends without a word is given the benefit of the doubt, as its script may need it to.
func (r *record) crashes() []exit {
	if r.awaitsEvidence() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(r.servers), func(e exit) bool { return !r.counts(e) || !r.failed(e) || e.temporary && e.saysNothing() })
}

// watchServers acts on the record of a run that nothing has begun to end.
func (m *Machine) watchServers(p *program) {
	r, crashes := p.run, p.run.crashes()
	switch up := len(r.Servers) > 0; {
	case slices.ContainsFunc(crashes, func(e exit) bool { return r.endsWith(e) || e.oom.suspected() && m.actsOnOOM(p) }):
		m.mainEnded(p)
	case up && !r.awaitsEvidence():
		m.serverIsBack(p, crashes)
	case up:
	case r.Command == 0 && (m.childless || len(crashes) > 0 && r.HadServer):
		m.mainEnded(p)
	case m.reached(p.successorDeadline()) && len(crashes) == 0 && p.cfg.PIDFile != "" && r.Command != 0:
		// The temporary server's clean exit must not pass for the whole run's.
		m.giveUpOn(p, exitcode.NeverReady, fmt.Sprintf("the pid file named no successor within %s of the end of a temporary %s; if its set-up takes longer, drop --pid-file",
			text.Duration(successorWait), p.cfg.Name))
	case m.reached(p.successorDeadline()):
		m.mainEnded(p)
	case len(crashes) > 0 && !r.crashed && r.Command != 0:
		r.crashed = true
		m.log(model.Error, p, "the server of %s (pid %d) %s, and its wrapper still runs. Unless that starts another within %s, this is the ending (see --on-crash)",
			p.cfg.Name, crashes[0].pid, crashes[0].status.Describe(crashes[0].shutdown), text.Duration(successorWait))
	case m.reached(p.daemonOverdueAt()) && p.cfg.PIDFile == "":
		m.mainEnded(p)
	case m.reached(p.daemonOverdueAt()):
		r.daemonOverdue = true
		m.log(model.Warn, p, "the command has exited and left processes, but the pid file names none of them; check that --pid-file is the path that %s writes", p.cfg.Name)
	}
}

// endsWith reports whether a crash ends the run at once. If a script were left to restart the server, no orchestrator would
// see it. A set-up's script is left to deal with its own temporary server, as cutting it short would leave the data half made.
func (r *run) endsWith(crash exit) bool {
	return r.cfg.Server.OnCrash == model.ReactExit || r.cfg.Server.OnCrash == model.ReactAuto && !r.managed && !crash.inSetup
}

// serverIsBack counts the crashes that the run has survived, and clears the record of all that is settled.
func (m *Machine) serverIsBack(p *program, crashes []exit) {
	r := p.run
	r.memory = m.memory
	for _, e := range crashes {
		facts, next := r.factsOf(e, p.cfg.Name), "Another server runs on beside it"
		if slices.ContainsFunc(r.Servers, func(live stop.Server) bool { return live.PID > e.pid && e.at.Sub(live.Born) < newsLag }) {
			next = "Its wrapper has started it again"
		}
		facts.Uptime = e.at.Sub(e.bornOr(e.at))
		m.countCrash(p, e, r.policy().Decide(facts), next)
	}
	r.crashed = false
	// An unseen daemon's failure is kept while the process that lives may still prove to be its launcher.
	r.servers = slices.DeleteFunc(r.servers, func(e exit) bool { return !e.born.IsZero() || e.pid < r.Servers[0].PID || m.now.Sub(e.at) >= newsLag })
}

func (e exit) bornOr(fallback time.Time) time.Time { return cmp.Or(e.born, fallback) }

// countCrash records a crash that the run has survived, as an ending and a restart in place.
func (m *Machine) countCrash(p *program, crash exit, ending exitcode.Ending, next string) {
	m.do(Ended{
		Run: p.id, Ending: ending, StartedAt: crash.bornOr(crash.at), EndedAt: crash.at, Death: deathOf(crash),
		NeverReady: p.cfg.HasReadyChecks() && !p.run.wasReady, Survived: true, Next: next,
	})
	p.survived++
	m.countStart(p)
	p.expectSilence() // The server now recovers, which no liveness probe may cut short.
}

// successorDeadline is when a run whose server has failed, or has left its pid file, ends for want of another.
func (p *program) successorDeadline() time.Time {
	r := p.run
	last, found := r.lastServer()
	excused := p.settingUp() && last.saysNothing()
	failed := r.failed(last) && !excused
	if !found || len(r.Servers) > 0 || !failed && p.cfg.PIDFile == "" {
		return time.Time{}
	}
	return slices.MaxFunc(r.servers, func(a, b exit) int { return a.at.Compare(b.at) }).at.Add(successorWait)
}

// awaitsDaemon reports whether the command has ended well, and its daemon is still to appear in the pid file.
func (p *program) awaitsDaemon() bool { return p.undisturbed() && p.run.Main() == 0 }

func (p *program) daemonOverdueAt() time.Time {
	if !p.awaitsDaemon() || p.run.daemonOverdue {
		return time.Time{}
	}
	if p.cfg.PIDFile == "" {
		return p.run.command.at.Add(newsLag) // One that is sought by name is there at once.
	}
	return p.run.command.at.Add(successorWait)
}

// keptDown reports whether a manager, which is no mere script, has stopped the server. A restart of the container would not mend that.
func (r *run) keptDown() bool {
	return r.HadServer && len(r.Servers) == 0 && !r.crashed && slices.ContainsFunc(r.Wrappers, func(w model.Process) bool { return !w.Launcher && server.HandlesStop(w) })
}

// forgetAnswers makes the program unready until its checks pass again, as their last results are those of a server that is gone.
func (p *program) forgetAnswers(why string) {
	for i, cfg := range p.cfg.Checks {
		if !cfg.Kind.OfVolume() {
			p.checks[i].last = model.CheckResult{Detail: why}
		}
	}
}
