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

// This file decides whether the exit of a command or a server ends its run. A run goes on while its command does,
// or under a pid file while its server does. A crash is reported exactly once: as an ending within the run
// if a wrapper replaces the server, or else as the ending of the run itself.

// replacementTimeout is how long a wrapper has to replace a server that has crashed, and how long a pid file may name no server.
const replacementTimeout = 30 * time.Second

const serverEndedDetail = "its server has ended"

func (m *Machine) commandEnded(p *program, exit processExit, name string) {
	r := p.run
	if r.inFirstBoot() {
		r.startup.CommandEnded(name)
	}
	wasServer := r.IsServer(exit.pid)
	r.commandExit, r.Command = exit, 0
	if wasServer {
		m.serverEnded(p, exit)
	} else if p.isServerName(name) {
		exit.born = r.startedAt // The command became the server after the last snapshot.
		r.addServerExit(exit)
	}
	if sig := p.mapSignal(syscall.SIGTERM); p.cfg.Traits.TermGroupAtEnd && sig != 0 && p.trackedAlive() {
		m.emit(Send{-r.Group, sig})
	}
	// A daemon is meant to outlive the command that launched it. But if that command is a manager or a set-up, its failure ends the run.
	hasServer := len(r.Servers) > 0
	mayBeLauncher := p.cfg.PIDFile != "" && !wasServer || p.mayHaveLeftDaemon()
	launched := mayBeLauncher && (exit.status == exitZero || hasServer && !r.wasReady && !r.settingUp())
	goesOn := p.state == stopping && hasServer || p.active() && launched
	if p.trackedAlive() && !goesOn {
		m.beginDrain(p)
	}
}

// mayHaveLeftDaemon reports whether a script has exited 0 after something like `redis-server --daemonize yes`,
// where candor stands in for a tool, such as supervisord, that would let that daemon run on.
func (p *program) mayHaveLeftDaemon() bool {
	r := p.run
	exitedZero := r.Command == 0 && r.commandExit.status == exitZero
	return p.cfg.Traits.FollowsDaemon && p.seeksServerByName() && p.active() && exitedZero && (len(r.Servers) > 0 || !r.wasReady)
}

func (m *Machine) serverEnded(p *program, exit processExit) {
	r := p.run
	live, wasChild := r.Server(exit.pid), exit.group != 0 // Only the exit of candor's own child comes with its group.
	r.ranBesideServer = r.ranBesideServer || wasChild && r.Command != 0
	exit.born, exit.group, exit.daemon = live.Born, live.Group, live.Daemon
	// Any server of a set-up counts as temporary, because the script's commands may all have run between two snapshots.
	exit.temporary, exit.setupServer = live.Temporary || r.settingUp(), live.Temporary && r.settingUp()
	r.Frozen = r.Frozen && exit.pid != r.Tracked()
	r.Servers = slices.DeleteFunc(r.Servers, func(s stop.Server) bool { return s.PID == exit.pid })
	r.addServerExit(exit)
	r.HadServer, r.searchSince = true, m.now
	if len(r.Servers) > 0 || !p.trackedAlive() {
		return
	}
	if r.reset.state != stoppedForReset {
		r.reset = serverReset{}
	}
	p.forgetAnswers(serverEndedDetail)
	// With a pid file the user has asked for the run to end with that process, once the program has been ready.
	endsRun := p.state == stopping && !p.stopAwaitsSetup() || p.cfg.PIDFile != "" && p.state == running
	wasLauncher := !exit.daemon && p.mayHaveLeftDaemon()
	if endsRun || r.Command == 0 && !wasLauncher {
		m.beginDrain(p)
	} else if r.wasReady && !exit.shutdownPending && !r.failed(exit) {
		m.log(model.Info, p, "the server of %s (pid %d) has shut down, and its wrapper still runs", p.cfg.Name, exit.pid)
	}
}

// handleServerExits decides whether an active run goes on, given the servers that have ended or have yet to appear.
func (m *Machine) handleServerExits(p *program) {
	r, crashes := p.run, p.run.crashes()
	switch {
	case slices.ContainsFunc(crashes, func(crash processExit) bool { return m.crashEndsRun(p, crash) }):
		m.beginDrain(p)
	case len(r.Servers) > 0:
		if !r.awaitsShutdownEvidence() {
			m.settleServerExits(p, crashes)
		}
	case r.Command == 0 && (m.childless || len(crashes) > 0 && r.HadServer):
		m.beginDrain(p)
	case m.reached(p.replacementDeadline()) && len(crashes) == 0 && p.cfg.PIDFile != "" && r.Command != 0:
		// The temporary server's clean exit must not pass for the whole run's.
		m.stopForFailure(p, exitcode.NeverReady, fmt.Sprintf("the pid file named no successor within %s of the end of a temporary %s; "+
			"if its set-up takes longer, drop --pid-file", text.Duration(replacementTimeout), p.cfg.Name))
	case m.reached(p.replacementDeadline()):
		m.beginDrain(p)
	case len(crashes) > 0 && !r.crashed && r.Command != 0:
		r.crashed = true
		m.log(model.Error, p, "the server of %s (pid %d) %s, and its wrapper still runs. "+
			"Unless that starts another within %s, this is the ending (see --on-crash)",
			p.cfg.Name, crashes[0].pid, crashes[0].status.Describe(crashes[0].shutdown), text.Duration(replacementTimeout))
	case m.reached(p.daemonDeadline()) && p.cfg.PIDFile == "":
		m.beginDrain(p)
	case m.reached(p.daemonDeadline()):
		r.daemonOverdue = true
		m.log(model.Warn, p, "the command has exited and left processes, but the pid file names none of them; "+
			"check that --pid-file is the path that %s writes", p.cfg.Name)
	}
}

// crashEndsRun reports whether a crash ends the run at once. By default it does, because no orchestrator would see
// a script restart the server. The exceptions are a manager such as Patroni, and a set-up that deals with its own
// temporary server, since cutting a set-up short would leave the data half made.
func (m *Machine) crashEndsRun(p *program, crash processExit) bool {
	onCrash := p.run.cfg.Server.OnCrash
	byDefault := onCrash == model.ReactAuto && !p.run.managed && !crash.setupServer
	return byDefault || onCrash == model.ReactExit || crash.oomKill.happened() && m.actsOnOOM(p)
}

// settleServerExits reports the crashes that a run with a live server has survived, and drops the settled exits from the record.
func (m *Machine) settleServerExits(p *program, crashes []processExit) {
	r := p.run
	r.memory = m.memory
	for _, crash := range crashes {
		facts, next := r.factsOf(crash, p.cfg.Name), "Another server runs on beside it"
		if slices.ContainsFunc(r.Servers, func(s stop.Server) bool { return s.PID > crash.pid && crash.at.Sub(s.Born) < maxEventLag }) {
			next = "Its wrapper has started it again"
		}
		facts.Uptime = crash.at.Sub(cmp.Or(crash.born, crash.at))
		m.reportSurvivedCrash(p, crash, r.policy().Decide(facts), next)
	}
	r.crashed = false
	// An unseen daemon's failure is kept for as long as the live server may still prove to be only its launcher.
	r.serverExits = slices.DeleteFunc(r.serverExits, func(e processExit) bool {
		return !e.unseen() || e.pid < r.Servers[0].PID || m.now.Sub(e.at) >= maxEventLag
	})
}

// reportSurvivedCrash reports a crash that did not end the run, as an ending and a restart in place.
func (m *Machine) reportSurvivedCrash(p *program, crash processExit, ending exitcode.Ending, next string) {
	m.emit(Ended{
		Run: p.id, Ending: ending, StartedAt: cmp.Or(crash.born, crash.at), EndedAt: crash.at, Survived: true, Next: next,
		Death: Death{DiedAt: crash.at, Status: crash.status}, NeverReady: p.cfg.HasReadyChecks() && !p.run.wasReady,
	})
	p.survivedCrashes++
	m.countStart(p)
	p.expectDowntime() // The server has to recover, which no liveness probe may cut short.
}

// replacementDeadline returns when a run ends for want of a new server, after its last one has failed or has left its pid file.
func (p *program) replacementDeadline() time.Time {
	r := p.run
	last, found := r.decisiveServerExit()
	excused := r.settingUp() && last.unexplained()
	failed := r.failed(last) && !excused
	if !found || len(r.Servers) > 0 || !failed && p.cfg.PIDFile == "" {
		return time.Time{}
	}
	return slices.MaxFunc(r.serverExits, func(a, b processExit) int { return a.at.Compare(b.at) }).at.Add(replacementTimeout)
}

// awaitsDaemon reports whether the command has ended, and the daemon that it launched has yet to be found.
func (p *program) awaitsDaemon() bool { return p.active() && p.run.Tracked() == 0 }

func (p *program) daemonDeadline() time.Time {
	if !p.awaitsDaemon() || p.run.daemonOverdue {
		return time.Time{}
	}
	if p.cfg.PIDFile == "" {
		return p.run.commandExit.at.Add(maxEventLag) // A daemon has its name at once, whereas it may be slow to write a pid file.
	}
	return p.run.commandExit.at.Add(replacementTimeout)
}

// endIfDaemonMissing ends a run whose command has left no process that could write the pid file, not even one that seems to belong
// to no program. With a single program there is no need, as candor is then childless.
func (m *Machine) endIfDaemonMissing(p *program, tree, unowned []model.Process) {
	if !p.awaitsDaemon() || len(m.programs) == 1 {
		return
	}
	r := p.run
	// It takes two snapshots, because one can miss a process that forks and exits while /proc is being read.
	missingBefore := r.daemonMissing
	r.daemonMissing = len(tree) == 0 && (len(unowned) == 0 || r.daemonOverdue)
	if missingBefore && r.daemonMissing {
		m.beginDrain(p)
	}
}

// managerKeepsServerDown reports whether a wrapper that is no shell, such as Patroni, has stopped the server on purpose.
// Liveness does not fail meanwhile, because a restart of the container would not bring the server back.
func (r *run) managerKeepsServerDown() bool {
	isManager := func(wrapper model.Process) bool { return !wrapper.Launcher && server.HandlesStop(wrapper) }
	return r.HadServer && len(r.Servers) == 0 && !r.crashed && slices.ContainsFunc(r.Wrappers, isManager)
}
