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

// maxEventLag is how far apart two events that belong together may arrive: the exits of a server and of its wrapper,
// or of a launcher and of its daemon, or a shutdown by a pod's preStop hook and the kubelet's SIGTERM.
const maxEventLag = 2 * time.Second

// decision is the ending of a run, with what the restart policy needs to know of it.
type decision struct {
	exitcode.Ending
	exit         processExit // the exit that the ending is based on
	relayed      bool        // the ending is a nested candor's
	wantsRestart bool        // the program has asked for a restart by exiting 0, as FoundationDB does
	failedStart  bool        // the run ended before its minimum uptime, such as supervisord's startsecs
}

// decide is the one place where a run gets its reason and its exit code. It depends on the record alone.
func decide(r record) decision {
	e, whose := r.decisiveExit()
	if e.status == exitZero && r.fatalLine && r.trigger == "" && r.serverExit(e.pid) == nil {
		// `redis-server bad.conf | tee log` exits 0, and its server comes and goes between two snapshots.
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
	facts.Killed, facts.UnfinishedSetup, facts.SurvivedCrashes = r.killed, r.unfinishedSetupDir, r.earlierCrashes
	if r.trigger == exitcode.Stopped && r.cfg.Traits.StopsBySIGKILL {
		facts.Killed = ""
	}
	if r.nested.joined {
		d.Ending, d.relayed = r.decideWithNested(facts)
	} else {
		d.Ending = r.policy().Decide(facts)
	}
	return d
}

// decisiveExit picks the exit that the run's ending is based on: a server's, its wrapper's or a leftover's. whose names that process.
func (r *record) decisiveExit() (e processExit, whose string) {
	server, found := r.decisiveServerExit()
	if !found {
		return r.commandOrLeftoverExit()
	}
	wrapper, wrapperName := r.commandExit, "the wrapper of "+r.cfg.Name
	if server.oomKill.happened() {
		wrapper.oomKill = server.oomKill
	}
	wrapper.heapExhausted = wrapper.heapExhausted || server.heapExhausted
	endedTogether := !wrapper.at.IsZero() && r.trackedEndedAt.Sub(wrapper.at) <= maxEventLag
	wrapperFailed := endedTogether && !wrapper.killed && !r.isClean(wrapper.status, wrapper.stopSignals)
	stoppedByKubelet := len(server.stopSignals) == 0 && r.kubeletPreStopExplains(r.trackedEndedAt)
	wrapperEndedByItself := !wrapper.afterTrigger && len(wrapper.stopSignals) == 0 && !stoppedByKubelet
	serverUnknown := server.status.Unknown && server.shutdown != exitcode.ShutdownClean
	switch {
	case server.pid == wrapper.pid, r.failed(server) && !serverUnknown:
		return server, r.cfg.Name
	case wrapperFailed && serverUnknown:
		return wrapper, wrapperName // A wrapper's failure stands in for the server's unknown exit status. Its success never does.
	case wrapperFailed && (wrapperEndedByItself || r.unfinishedSetupDir != "") && !server.status.Same(wrapper.status):
		return wrapper, wrapperName // The wrapper failed by itself, and the server's clean end only followed from that.
	case r.failed(server), r.trigger != "", !wrapperEndedByItself:
		return server, r.cfg.Name
	case len(server.stopSignals) > 0, server.killed, server.temporary, r.isJob():
		return wrapper, wrapperName // The script had finished using the server.
	}
	return server, r.cfg.Name
}

// commandOrLeftoverExit picks the decisive exit of a run with no known server.
// A script may have died of the stop signal while its database was still flushing, and then that leftover's failure counts.
func (r *record) commandOrLeftoverExit() (e processExit, whose string) {
	command := r.commandExit
	if r.nested.joined && !command.afterTrigger && len(command.stopSignals) > 0 {
		return processExit{at: r.trackedEndedAt}, r.cfg.Name // candor itself stopped the wrappers, after the nested candor had gone.
	}
	diedOfStopSignal := slices.ContainsFunc(command.stopSignals, command.status.By)
	failures := slices.DeleteFunc(slices.Clone(r.leftoverExits), func(l processExit) bool {
		// A script that is stopped before it has a server breaks the pipes of its $(...), and su forwards any signal as SIGTERM.
		partOfScript := len(r.cfg.Server.Names) > 0 && (l.status.By(syscall.SIGPIPE) || r.looksLikeStop(l.status))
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
	// MySQL exits with a code of its own in order that its wrapper start it again.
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

// isJob reports whether a script has only used its server, as in `pg_ctl start; psql; pg_ctl stop`.
// A client may be too quick for any snapshot, so it is enough that the script names one and could have run it.
func (r *record) isJob() bool {
	return !r.idledWhileServing && (len(r.clients) > 0 || r.ranBesideServer && r.namesClient)
}

// exitZeroIsFailure reports whether the run was meant to keep serving, so that an exit code 0 which nobody asked for is a failure.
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
	// An OOM kill explains any ending of a main program, except a clean stop that began after the kill.
	// For another program, it explains only a death by SIGKILL.
	explainsMain := r.cfg.Main && (!e.oomKill.beforeStop || r.failed(e))
	facts.OOMKilled = e.oomKill.happened() && !e.killed && (e.status.By(syscall.SIGKILL) || explainsMain)
	if r.memory != nil {
		facts.MemoryKnown, facts.MemoryDetail = true, r.memory.Sample
		facts.MemoryLimit, facts.MemoryPeak = r.memory.Limit, r.memory.Peak
	}
	return facts
}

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
		clean = append(clean, r.usualStopSignals()...) // A pre-stop command, candor's or the pod's, may have sent one of these.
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

// isClean reports whether an exit status would be a clean end of a stop that had sent those signals.
func (r *record) isClean(status exitcode.Status, stopSignals []syscall.Signal) bool {
	return r.policy().Decide(exitcode.Facts{Trigger: exitcode.Stopped, Status: status, StopSignals: stopSignals}).Reason == exitcode.Stopped
}
