package machine

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// maxEventLag is how far apart two events that belong together may arrive: the exits of a server and of its wrapper script,
// or of a daemonising command and of its daemon, or a shutdown by a pod's preStop hook and the kubelet's SIGTERM.
const maxEventLag = 2 * time.Second

// decision is the ending (reason and exit code) of a run (one start of a program), with what the restart policy needs to know.
type decision struct {
	exitcode.Ending
	exit         processExit // the process exit that the ending is based on
	relayed      bool        // the ending was decided by a nested candor: a second candor among this one's descendants
	wantsRestart bool        // the program has asked for a restart by exiting 0, as FoundationDB does
	failedStart  bool        // the run ended before its minimum uptime, such as supervisord's startsecs
}

// decide is the one place where a run gets its ending. It reads only r, the record of what happened in the run, and takes r by value
// because it overwrites fields. r.trigger is why candor began to stop the run, and is empty if the program ended by itself.
func decide(r record) decision {
	e, whose := r.decisiveExit()
	if e.status == exitZero && r.fatalLine && r.trigger == "" && r.serverExit(e.pid) == nil {
		// The output ends on a server's fatal error, which outranks exit code 0. For example, `redis-server bad.conf | tee log`
		// exits with tee's 0, and the server dies before candor has seen it.
		e.status, e.shutdown, whose = unknownStatus, exitcode.ShutdownFailed, r.cfg.Name
	}
	switch failed := r.failed(e); {
	case failed && !e.afterTrigger:
		r.trigger = "" // The failure came before the stop, so the failure gives the reason.
	case !failed && r.trigger == "" && !e.oomKill.happened() && r.kubeletPreStopExplains(r.trackedEndedAt):
		r.trigger, r.triggerDetail = exitcode.Stopped, "by a preStop hook, it seems, and SIG"+signals.Name(r.request.signal)+" to candor"
	}
	d, byItself := decision{exit: e}, r.trigger == ""
	d.wantsRestart = r.cfg.Restart.AfterCleanExit && r.wasReady && byItself && (e.status == exitZero || e.shutdown == exitcode.ShutdownClean)
	d.failedStart = r.cfg.Traits.RetryStarts && byItself && r.trackedEndedAt.Sub(r.startedAt) < r.cfg.Traits.MinUptime
	facts := r.factsOf(e, whose)
	facts.Server = d.failedStart || !d.wantsRestart && r.exitZeroIsFailure()
	facts.Killed, facts.UnfinishedSetup, facts.SurvivedCrashes = r.killedDetail, r.unfinishedSetupDir, r.earlierCrashes
	if r.trigger == exitcode.Stopped && r.cfg.Traits.StopsBySIGKILL {
		facts.Killed = "" // SIGKILL is how this program is meant to stop, so it is no failure.
	}
	if r.nested.joined {
		d.Ending, d.relayed = r.decideWithNested(facts)
	} else {
		d.Ending = r.policy().Decide(facts)
	}
	return d
}

// decisiveExit picks the exit that the run's ending is based on. whose names that process in the ending's message.
// If a server (the database's own process) has ended, its exit is picked. In the three cases numbered below, the exit of its wrapper
// is picked instead. The wrapper is the command that candor started, usually a script, which in turn started the server.
func (r *record) decisiveExit() (e processExit, whose string) {
	server, found := r.decisiveServerExit()
	if !found {
		return r.commandOrLeftoverExit()
	}
	// If the server ran out of memory, that explains the wrapper's exit too.
	wrapper, wrapperName := r.commandExit, "the wrapper of "+r.cfg.Name
	if server.oomKill.happened() {
		wrapper.oomKill = server.oomKill
	}
	wrapper.heapExhausted = wrapper.heapExhausted || server.heapExhausted

	serverFailed := r.failed(server)
	serverStatusMissing := server.status.Unknown && server.shutdown != exitcode.ShutdownClean // and no log shows a clean end
	serverStoppedByHook := len(server.stopSignals) == 0 && r.kubeletPreStopExplains(r.trackedEndedAt)
	serverStoppedByCandor := len(server.stopSignals) > 0 || server.killed

	wrapperLastedToEnd := !wrapper.at.IsZero() && r.trackedEndedAt.Sub(wrapper.at) <= maxEventLag // false if it forked a daemon and exited
	wrapperFailed := wrapperLastedToEnd && !wrapper.killed && !r.isClean(wrapper.status, wrapper.stopSignals)
	wrapperEndedByItself := !wrapper.afterTrigger && len(wrapper.stopSignals) == 0 && !serverStoppedByHook
	wrapperHasOwnFailure := wrapperFailed && !server.status.SameShellCode(wrapper.status) // not just the server's status passed on
	scriptRanToItsEnd := r.trigger == "" && wrapperEndedByItself

	switch {
	case server.pid == wrapper.pid: // The command was the server, so there is no wrapper.
	case serverFailed && !serverStatusMissing: // The server's own exit status shows its failure.
	case wrapperFailed && serverStatusMissing:
		return wrapper, wrapperName // 1. The wrapper's failure stands in for the server's missing status.
	case wrapperHasOwnFailure && (wrapperEndedByItself || r.unfinishedSetupDir != ""):
		return wrapper, wrapperName // 2. The server ended cleanly, but the wrapper failed unprompted, or left a new database half made.
	case scriptRanToItsEnd && !serverFailed && (serverStoppedByCandor || server.temporary || r.isJob()):
		return wrapper, wrapperName // 3. The script only used the server for its own work, and then stopped it or left it to candor.
	}
	return server, r.cfg.Name
}

// commandOrLeftoverExit picks the exit that counts in a run with no known server. That is the command's, unless a leftover (a process
// that outlived it) has failed and may be the database: a script can die of the stop signal while its database is still flushing.
func (r *record) commandOrLeftoverExit() (e processExit, whose string) {
	command := r.commandExit
	if r.nested.joined && !command.afterTrigger && len(command.stopSignals) > 0 {
		return processExit{at: r.trackedEndedAt}, r.cfg.Name // Exit 0: candor only signalled the command because the nested candor had gone.
	}
	diedOfStopSignal := slices.ContainsFunc(command.stopSignals, command.status.EndedBy)
	failures := slices.DeleteFunc(slices.Clone(r.leftoverExits), func(l processExit) bool {
		// If the server's name is known but no server was seen, the script was stopped before it started one. Its helpers may then die
		// of SIGPIPE, as the stop breaks the pipes of $(...), or of SIGTERM, which su sends for any signal. Neither is a failure.
		// A helper in Java, such as Elasticsearch's parser of options, exits with code 1 instead, and so does the subshell around it.
		javaOrSubshell := r.cfg.Server.InJVM && l.name != "" && (l.name == "java" || l.name == command.name)
		isJavaHelper := javaOrSubshell && l.status == exitcode.Status{Code: 1} && diedOfStopSignal && !r.wasReady
		partOfScript := len(r.cfg.Server.Names) > 0 && (l.status.EndedBy(syscall.SIGPIPE) || r.looksLikeStop(l.status) || isJavaHelper)
		counts := diedOfStopSignal || l.blame == stop.Blamed && command.status == exitZero
		return !counts || partOfScript || r.isClean(l.status, l.stopSignals)
	})
	if len(failures) == 0 {
		return command, r.cfg.Name
	}
	return slices.MinFunc(failures, byPID), "a process that " + r.cfg.Name + " had left"
}

// failed reports whether a process has ended in a way that no stop explains.
func (r *record) failed(e processExit) bool {
	// MySQL's RESTART statement makes it exit with a special code, which asks its wrapper to start it again. That is no failure.
	restartCode := r.cfg.Server.RestartCode
	asksForRestart := restartCode != 0 && e.status == exitcode.Status{Code: restartCode} && e.pid != r.commandExit.pid
	switch {
	case e.killed, asksForRestart:
		return false
	case !e.status.Unknown:
		return !r.looksLikeStop(e.status) && !r.isClean(e.status, r.cleanSignals(e))
	case e.unexplained():
		return !e.afterTrigger && len(e.stopSignals) == 0 && !r.kubeletPreStopExplains(e.at)
	}
	return e.shutdown == exitcode.ShutdownFailed
}

// kubeletPreStopExplains reports whether a stop request came so soon after an exit that the pod's preStop hook probably caused the exit.
func (r *record) kubeletPreStopExplains(exitAt time.Time) bool {
	eligible := r.env.Kubernetes && r.cfg.Main && r.wasReady && !r.nested.joined && !r.plainInit
	return eligible && r.request.received() && !r.request.livenessProbeFailed && r.request.at.Sub(exitAt) <= maxEventLag
}

// isJob reports whether a script has only used its server for some work, as in `pg_ctl start; psql; pg_ctl stop`.
// A client such as psql may be too quick for candor to see, so it is enough that the script's text names one and could have run it.
func (r *record) isJob() bool {
	return !r.idledWhileServing && (len(r.clientPIDs) > 0 || r.ranBesideServer && r.namesClient)
}

// exitZeroIsFailure reports whether the program was meant to keep serving, so that exiting 0 without a stop request is a failure.
func (r *record) exitZeroIsFailure() bool {
	if r.cfg.ExitZero != model.ExitZeroAuto {
		return r.cfg.ExitZero == model.ExitZeroFail
	}
	server, _ := r.decisiveServerExit()
	command := r.commandExit
	scriptOutlivedServer := server.pid != command.pid && server.at.Sub(command.at) < maxEventLag
	unsignalled := len(server.stopSignals) == 0 && len(command.stopSignals) == 0
	finishedJob := r.isJob() && scriptOutlivedServer && unsignalled && r.cfg.PIDFile == ""
	return r.fatalLine || r.wasReady && r.cfg.HasReadyChecks() && !r.env.Terminal && !finishedJob
}

// factsOf describes an exit to package exitcode.
func (r *record) factsOf(e processExit, whose string) exitcode.Facts {
	facts := exitcode.Facts{
		Program: whose, Status: e.status, Shutdown: e.shutdown, Uptime: e.at.Sub(r.startedAt), Trigger: r.trigger, Detail: r.triggerDetail,
		StopSignals: r.cleanSignals(e), Forwarded: r.forwarded, HeapExhausted: e.heapExhausted,
	}
	if r.trigger == exitcode.Stopped {
		facts.Uptime = r.stopBegan.Sub(r.startedAt)
	}
	// The cgroup does not say whom the kernel killed. So for a main program (one whose end ends the container), an OOM kill is taken
	// to explain any ending, except a clean stop that began after the kill. For other programs, it explains only a death by SIGKILL.
	explainsMain := r.cfg.Main && (!e.oomKill.beforeStop || r.failed(e))
	facts.OOMKilled = e.oomKill.happened() && !e.killed && (e.status.EndedBy(syscall.SIGKILL) || explainsMain)
	if r.memory != nil {
		facts.MemoryKnown, facts.MemoryDetail = true, r.memory.Detail
		facts.MemoryLimit, facts.MemoryPeak = r.memory.Limit, r.memory.Peak
	}
	return facts
}

// policy returns the rules that turn an exit into a reason and a code. A database's exit codes for "out of memory", such as
// FoundationDB's 20, are left out until the program has been ready, because a failing start may use them for other errors.
func (r *record) policy() exitcode.Policy {
	policy := r.cfg.Exit
	if r.cfg.OOMCodesOnceReady && !r.wasReady {
		policy.OOM = exitcode.List{}
	}
	return policy
}

// cleanSignals returns the signals by which a process may have died without that being a failure.
func (r *record) cleanSignals(e processExit) []syscall.Signal {
	clean := slices.Clone(e.stopSignals)
	if r.bornDuringStop(e) {
		// The stop signal may have ended the script between the two forks of `server | cat`, and left the server no reader.
		clean = append(clean, syscall.SIGPIPE)
	}
	if r.trigger != "" && (r.cfg.Stop.PreStop != nil || !e.afterTrigger) {
		clean = append(clean, r.usualStopSignals()...) // The --pre-stop command or the pod's preStop hook may have sent one of these.
	}
	return clean
}

func (r *record) bornDuringStop(e processExit) bool {
	return !r.stopBegan.IsZero() && e.born.After(r.stopBegan)
}

func (r *record) usualStopSignals() []syscall.Signal {
	usual := []syscall.Signal{syscall.SIGTERM, syscall.SIGINT}
	if steps := r.cfg.Stop.Steps; len(steps) > 0 {
		usual = append(usual, steps[0].Signal)
	}
	return usual
}

// looksLikeStop reports whether an exit status is that of a clean stop, whoever may have asked for one.
func (r *record) looksLikeStop(status exitcode.Status) bool {
	return r.isClean(status, r.usualStopSignals())
}

// isClean reports whether an exit status would count as a clean stop, if candor had asked for the stop with stopSignals.
func (r *record) isClean(status exitcode.Status, stopSignals []syscall.Signal) bool {
	return r.policy().Decide(exitcode.Facts{Trigger: exitcode.Stopped, Status: status, StopSignals: stopSignals}).Reason == exitcode.Stopped
}
