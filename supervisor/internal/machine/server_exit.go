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

// This file decides whether a run ends when its command (the process that candor started) or a server (the database's own) exits.
// A run (one start of a program) lasts as long as its command, or with --pid-file as long as its server. Calling beginStoppingLeftovers
// ends the run, and stops the processes that remain. A wrapper is a script or tool that has started the server and stays above it.
// A crash is reported exactly once: as a survived crash if a wrapper replaces the server, or else as the ending of the run.
// A set-up is an entry point's creation of a new database, for which it often runs a temporary server.

// replacementTimeout is how long a wrapper has to replace a server that has crashed, and how long a pid file may name no server.
const replacementTimeout = 30 * time.Second

const serverEndedDetail = "its server has ended"

// commandEnded records the exit of the command, whose last process name was name. That ends the run, unless it goes on with a server.
func (m *Machine) commandEnded(p *program, exit processExit, name string) {
	r := p.run
	if r.inFirstBoot() {
		r.startup.CommandEnded(name)
	}
	wasServer := r.IsServer(exit.pid)
	r.commandExit, r.CommandPID = exit, 0
	if wasServer {
		m.serverEnded(p, exit)
	} else if p.isServerName(name) {
		exit.born = r.startedAt // The command exec'd the server after candor last read the process tree.
		r.addServerExit(exit)
	}
	if sig := p.mapSignal(syscall.SIGTERM); p.cfg.Traits.TermGroupAtEnd && sig != 0 && p.trackedAlive() {
		m.emit(Send{-r.Group, sig}) // As dumb-init does when its child exits.
	}
	hasServer := len(r.Servers) > 0
	mayHaveDaemonised := p.cfg.PIDFile != "" && !wasServer || p.mayHaveLeftDaemon()
	// The run goes on with a daemon if the command exited 0, or failed while the daemon was still starting. But a command that fails
	// after the server was ready had been supervising it, and one that fails during a set-up has cut that short. Either ends the run.
	daemonIsStarting := hasServer && !r.wasReady && !r.settingUp()
	daemonCarriesOn := p.active() && mayHaveDaemonised && (exit.status == exitZero || daemonIsStarting)
	serverIsStillStopping := p.state == stopping && hasServer
	if p.trackedAlive() && !daemonCarriesOn && !serverIsStillStopping {
		m.beginStoppingLeftovers(p)
	}
}

// mayHaveLeftDaemon reports whether the command has exited 0 after something like `redis-server --daemonize yes`. It is true only
// if candor is standing in for supervisord (FollowsDaemon), because the real supervisord would let such a daemon run on.
func (p *program) mayHaveLeftDaemon() bool {
	r := p.run
	exitedZero := r.CommandPID == 0 && r.commandExit.status == exitZero
	return p.cfg.Traits.FollowsDaemon && p.seeksServerByName() && p.active() && exitedZero && (len(r.Servers) > 0 || !r.wasReady)
}

// serverEnded records a server's exit. If that was the last server, it ends the run, unless a wrapper may yet start another.
func (m *Machine) serverEnded(p *program, exit processExit) {
	r := p.run
	live, wasChild := r.Server(exit.pid), exit.group != 0 // The process group is reported only for candor's own children.
	r.ranBesideServer = r.ranBesideServer || wasChild && r.CommandPID != 0
	exit.born, exit.group, exit.daemon = live.Born, live.Group, live.Daemon
	// Any server that ends in a set-up counts as temporary, as the script's clients may have been too brief for candor to see in /proc.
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
	// With --pid-file, the end of the server ends the run, provided that the program has been ready.
	endsRun := p.state == stopping && !p.stopAwaitsSetup() || p.cfg.PIDFile != "" && p.state == running
	mayHaveForkedDaemon := !exit.daemon && p.mayHaveLeftDaemon()
	if endsRun || r.CommandPID == 0 && !mayHaveForkedDaemon {
		m.beginStoppingLeftovers(p)
	} else if r.wasReady && !exit.shutdownPending && !r.failed(exit) {
		m.log(model.Info, p, "the server of %s (pid %d) has shut down, and its wrapper still runs", p.cfg.Name, exit.pid)
	}
}

// handleServerExits decides whether a run that is starting or running goes on, given the servers that have ended or have yet to appear.
func (m *Machine) handleServerExits(p *program) {
	r, crashes := p.run, p.run.crashes()
	hasCrash, commandRuns, hasPIDFile := len(crashes) > 0, r.CommandPID != 0, p.cfg.PIDFile != ""
	noReplacementInTime, noDaemonInTime := m.reached(p.replacementDeadline()), m.reached(p.daemonDeadline())
	switch {
	case slices.ContainsFunc(crashes, func(crash processExit) bool { return m.crashEndsRun(p, crash) }):
		m.beginStoppingLeftovers(p)
	case len(r.Servers) > 0: // A server runs, so the run has survived any crash. In all later cases, none runs.
		if !r.awaitsShutdownEvidence() {
			m.settleServerExits(p, crashes)
		}
	case !commandRuns && (m.childless || hasCrash && r.HadServer): // Nothing runs at all, or no wrapper is left to replace the server.
		m.beginStoppingLeftovers(p)
	case noReplacementInTime && !hasCrash && hasPIDFile && commandRuns:
		// A temporary server has exited cleanly, and no real one has followed. That clean exit must not pass for the whole run's.
		m.stopForFailure(p, exitcode.NeverReady, fmt.Sprintf("the pid file named no successor within %s of the end of a temporary %s; "+
			"if its set-up takes longer, drop --pid-file", text.Duration(replacementTimeout), p.cfg.Name))
	case noReplacementInTime:
		m.beginStoppingLeftovers(p)
	case hasCrash && commandRuns && !r.awaitsReplacement: // The wrapper still has time to replace the server. Say so once.
		r.awaitsReplacement = true
		m.log(model.Error, p, "the server of %s (pid %d) %s, and its wrapper still runs. "+
			"Unless that starts another within %s, this is the ending (see --on-crash)",
			p.cfg.Name, crashes[0].pid, crashes[0].status.Describe(crashes[0].shutdown), text.Duration(replacementTimeout))
	case noDaemonInTime && !hasPIDFile: // The command has exited, and has left no process with the server's name.
		m.beginStoppingLeftovers(p)
	case noDaemonInTime: // The daemon may run although its pid file is missing, so only warn, once.
		r.daemonOverdue = true
		m.log(model.Warn, p, "the command has exited and left processes, but the pid file names none of them; "+
			"check that --pid-file is the path that %s writes", p.cfg.Name)
	}
}

// crashEndsRun reports whether a crash ends the run at once. By default it does, because a restart by the script would hide the crash
// from Kubernetes or Docker. The exceptions are a server under a cluster manager such as Patroni, and the temporary server
// of a set-up, since cutting a set-up short would leave the data half made.
func (m *Machine) crashEndsRun(p *program, crash processExit) bool {
	onCrash := p.run.cfg.Server.OnCrash
	byDefault := onCrash == model.ReactAuto && !p.run.hasManager && !crash.setupServer
	return byDefault || onCrash == model.ReactExit || crash.oomKill.happened() && m.actsOnOOM(p)
}

// settleServerExits reports the crashes that a run with a live server has survived, and forgets the exits of the earlier servers.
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
	r.awaitsReplacement = false
	// Keep the recent failure of an orphan that candor never saw alive. That orphan may have been the real daemon, and the process that
	// candor takes for a live server may only be the parent that forked it.
	r.serverExits = slices.DeleteFunc(r.serverExits, func(e processExit) bool {
		return !e.unseen() || e.pid < r.Servers[0].PID || m.now.Sub(e.at) >= maxEventLag
	})
}

// reportSurvivedCrash records a crash that did not end the run as if the program had ended and started again, so it counts as a restart.
func (m *Machine) reportSurvivedCrash(p *program, crash processExit, ending exitcode.Ending, next string) {
	m.emit(Ended{
		Run: p.id, Ending: ending, StartedAt: cmp.Or(crash.born, crash.at), EndedAt: crash.at, Survived: true, Next: next,
		Death: Death{DiedAt: crash.at, Status: crash.status, Reset: crash.reset}, NeverReady: p.cfg.HasReadyChecks() && !p.run.wasReady,
	})
	p.survivedCrashes++
	m.countStart(p)
	p.expectDowntime() // The server has to recover, which no liveness probe may cut short.
}

// replacementDeadline returns when a run with no live server ends, unless a new server appears. It is the zero time
// unless the last server has failed, or has ended in any way under a pid file.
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

// daemonDeadline returns by when the daemon of a command that has ended should have been found, or the zero time if none is awaited.
func (p *program) daemonDeadline() time.Time {
	if !p.awaitsDaemon() || p.run.daemonOverdue {
		return time.Time{}
	}
	if p.cfg.PIDFile == "" {
		return p.run.commandExit.at.Add(maxEventLag) // The wait is short, as a daemon can be found by name at once. A pid file takes longer.
	}
	return p.run.commandExit.at.Add(replacementTimeout)
}

// endIfDaemonMissing ends a run whose command has left no process that could be its daemon, either in the run's own tree or among
// the unowned processes, which belong to no program. A lone program needs no such test: handleServerExits ends it once candor has no child.
func (m *Machine) endIfDaemonMissing(p *program, tree, unowned []model.Process) {
	if !p.awaitsDaemon() || len(m.programs) == 1 {
		return
	}
	r := p.run
	// The daemon must be missing from two snapshots of /proc in a row, because one can miss a process that forks and exits during the read.
	missingBefore := r.daemonMissing
	r.daemonMissing = len(tree) == 0 && (len(unowned) == 0 || r.daemonOverdue)
	if missingBefore && r.daemonMissing {
		m.beginStoppingLeftovers(p)
	}
}

// managerKeepsServerDown reports whether a wrapper that is no shell, such as Patroni, has stopped the server on purpose.
// Liveness does not fail meanwhile, because a restart of the container would not bring the server back.
func (r *run) managerKeepsServerDown() bool {
	isManager := func(wrapper model.Process) bool { return !wrapper.ShellOrExecTool && server.HandlesStop(wrapper) }
	return r.HadServer && len(r.Servers) == 0 && !r.awaitsReplacement && slices.ContainsFunc(r.Wrappers, isManager)
}
