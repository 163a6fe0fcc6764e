package machine

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine/stop"
)

// newsLag is how far apart candor may hear of two things that belong together: the ends of a server and of
// its wrapper, of a launcher and of its daemon, or a shutdown by a preStop hook and the kubelet's signal.
const newsLag = 2 * time.Second

// verdict is the ending of a run, with the exit that it goes by.
type verdict struct {
	exitcode.Ending
	by      exit
	relayed bool // the ending is a nested candor's
	bounced bool // it has asked for a restart by exiting 0, as FoundationDB does
	tooSoon bool // it counts as a failed start, as it would to supervisord
}

// decide is the one place where a run gets its ending. It depends on the record alone.
func decide(r record) verdict {
	e, whose := r.decisiveExit()
	if e.status == success && r.fatalLine && r.reason == "" && !slices.ContainsFunc(r.servers, func(s exit) bool { return s.pid == e.pid }) {
		// `redis-server bad.conf | tee log`, whose server came and went unseen.
		e.status, e.shutdown, whose = exitcode.Status{Unknown: true}, exitcode.ShutdownFailed, r.cfg.Name
	}
	switch failed := r.failed(e); {
	case failed && !e.inStop:
		r.reason = "" // Whatever began the ending gives the reason.
	case !failed && r.reason == "" && !e.oom.suspected() && r.wasHooksWork(r.mainEndedAt):
		r.reason, r.detail = exitcode.Stopped, "by a preStop hook, it seems, and SIG"+signals.Name(r.request.Signal)+" to candor"
	}
	v := verdict{by: e}
	v.bounced = r.cfg.Restart.AfterCleanExit && r.wasReady && r.reason == "" && (e.status == success || e.shutdown == exitcode.ShutdownClean)
	v.tooSoon = r.cfg.Traits.RetryStarts && r.reason == "" && r.mainEndedAt.Sub(r.startedAt) < r.cfg.Traits.MinUptime
	facts := r.factsOf(e, whose)
	facts.Server = v.tooSoon || !v.bounced && r.mustNotComplete()
	facts.Killed, facts.UnfinishedSetup, facts.SurvivedCrashes = r.killed, r.unfinishedSetup, r.survived
	if r.reason == exitcode.Stopped && r.cfg.Traits.StopsBySIGKILL {
		facts.Killed = ""
	}
	v.Ending, v.relayed = r.decideWithNested(facts)
	return v
}

// decisiveExit picks the process whose end speaks for the run, and names it.
func (r *record) decisiveExit() (e exit, whose string) {
	server, found := r.lastServer()
	if !found {
		return r.commandOrLeftover()
	}
	wrapper, ofWrapper := r.command, "the wrapper of "+r.cfg.Name
	if server.oom.suspected() {
		wrapper.oom = server.oom
	}
	wrapper.heap = wrapper.heap || server.heap
	wrapperFailed := !wrapper.at.IsZero() && !wrapper.killed && !r.isClean(wrapper.status, wrapper.stopSignals) && r.mainEndedAt.Sub(wrapper.at) <= newsLag
	shutDownByHook := len(server.stopSignals) == 0 && r.wasHooksWork(r.mainEndedAt)
	wrapperEndedUnasked := !wrapper.inStop && len(wrapper.stopSignals) == 0 && !shutDownByHook
	unknown := server.status.Unknown && server.shutdown != exitcode.ShutdownClean
	switch {
	case server.pid == wrapper.pid, r.failed(server) && !unknown:
		return server, r.cfg.Name
	case wrapperFailed && unknown:
		return wrapper, ofWrapper // Its failure stands in. Its success never does.
	case wrapperFailed && (wrapperEndedUnasked || r.unfinishedSetup != "") && !server.status.Same(wrapper.status):
		return wrapper, ofWrapper // The failure is its own, and the server's clean end is only what followed.
	case r.failed(server), r.reason != "", !wrapperEndedUnasked:
		return server, r.cfg.Name
	case len(server.stopSignals) > 0, server.killed, server.temporary, r.isJob():
		return wrapper, ofWrapper // The script was done with the server.
	}
	return server, r.cfg.Name
}

// lastServer returns the first server that failed, or else the command if that was a server, or else the last to end.
func (r *record) lastServer() (last exit, found bool) {
	for _, e := range r.servers {
		switch {
		case !r.counts(e):
		case r.failed(e):
			return e, true
		case !found, e.pid == r.command.pid, last.pid != r.command.pid && !e.at.Before(last.at):
			last, found = e, true
		}
	}
	return last, found
}

// counts is false for an end that says nothing about the database, although the process had the server's name.
func (r *record) counts(e exit) bool {
	if e.born.IsZero() {
		return r.wasUnseenDaemon(e)
	}
	// What a loop starts during the stop says nothing of how the stop went.
	restarted := r.bornInStop(e) && r.anyOther(e, func(first exit) bool { return first.pid < e.pid && !first.temporary && !r.wasSilentLauncher(first) })
	// A temporary server that ends without a word has probably been stopped by its script, whose own status then tells how a stop went.
	scriptTells := r.reason != "" && !r.command.killed
	replaced := e.temporary && e.saysNothing() && (scriptTells || r.anyOther(e, func(next exit) bool { return next.at.After(e.at) }))
	return !restarted && !replaced && !r.wasSilentLauncher(e)
}

// wasUnseenDaemon is for an orphan that no survey has shown. It is a worker, or a second server, unless all that came before it was its launcher.
func (r *record) wasUnseenDaemon(e exit) bool {
	isOlder := func(live stop.Server) bool { return live.PID < e.pid }
	isNoLauncher := func(seen exit) bool {
		return !seen.born.IsZero() && (seen.daemon && seen.at.After(e.at) || seen.group == e.group || seen.at.Sub(e.at) >= newsLag || r.failed(seen) && !seen.saysNothing())
	}
	return !slices.ContainsFunc(r.Servers, isOlder) && !r.anyOther(e, isNoLauncher)
}

// wasSilentLauncher is for `redis-server --daemonize yes`, which exits 0. An old kernel does not say so, but the daemon shows what it was.
func (r *record) wasSilentLauncher(e exit) bool {
	// A daemon leaves its launcher's process group. The next server of a loop stays in it, though it too may be adopted.
	isItsDaemon := func(adopted bool, group model.PID, born time.Time) bool {
		return adopted && group != e.group && !born.Before(e.born) && born.Sub(e.at) < newsLag
	}
	daemonLives := slices.ContainsFunc(r.Servers, func(live stop.Server) bool { return isItsDaemon(live.Daemon, live.Group, live.Born) })
	daemonEnded := r.anyOther(e, func(other exit) bool {
		return isItsDaemon(other.daemon, other.group, other.born) || other.born.IsZero() && e.saysNothing() && r.wasUnseenDaemon(other)
	})
	return e.status.Unknown && (daemonLives || daemonEnded)
}

// anyOther reports whether the end of a server other than e matches.
func (r *record) anyOther(e exit, match func(other exit) bool) bool {
	return slices.ContainsFunc(r.servers, func(other exit) bool { return other.pid != e.pid && match(other) })
}

func (e exit) saysNothing() bool { return e.status.Unknown && e.shutdown == exitcode.ShutdownUnknown }

func (r *record) bornInStop(e exit) bool { return !r.stopBegan.IsZero() && e.born.After(r.stopBegan) }

// failed reports whether a process has ended in a way that no stop explains.
func (r *record) failed(e exit) bool {
	switch {
	case e.killed, r.asksForRestart(e):
		return false
	case !e.status.Unknown:
		return !r.isOrderly(e.status) && !r.isClean(e.status, r.stopSignals(e))
	case e.saysNothing():
		return !e.inStop && len(e.stopSignals) == 0 && !r.wasHooksWork(e.at)
	}
	return e.shutdown == exitcode.ShutdownFailed
}

// asksForRestart reports whether a server has ended in order that its wrapper start it again.
func (r *record) asksForRestart(e exit) bool {
	return r.cfg.Server.RestartCode != 0 && e.status == exitcode.Status{Code: r.cfg.Server.RestartCode} && e.pid != r.command.pid
}

// commandOrLeftover is for a run with no known server, in which a script may have died of the stop while its database still flushed.
func (r *record) commandOrLeftover() (e exit, whose string) {
	if r.nested.joined && !r.command.inStop && len(r.command.stopSignals) > 0 {
		return exit{at: r.mainEndedAt}, r.cfg.Name // The wrappers around a nested candor were stopped when it had gone.
	}
	cutShort := slices.ContainsFunc(r.command.stopSignals, r.command.status.By)
	suspects := slices.DeleteFunc(slices.Clone(r.leftovers), func(l exit) bool {
		// A script that is stopped before it has a server takes the pipes of its $(...) with it, and su passes any signal on as TERM.
		excused := r.isClean(l.status, l.stopSignals) || len(r.cfg.Server.Names) > 0 && (l.status.By(syscall.SIGPIPE) || r.isOrderly(l.status))
		return excused || !cutShort && (l.blame != stop.Blamed || r.command.status != success)
	})
	if len(suspects) == 0 {
		return r.command, r.cfg.Name
	}
	return slices.MinFunc(suspects, func(a, b exit) int { return cmp.Compare(a.pid, b.pid) }), "a process that " + r.cfg.Name + " had left"
}

// wasHooksWork reports whether a stop request came so soon after an unasked end that the kubelet's preStop hook explains it.
func (r *record) wasHooksWork(end time.Time) bool {
	eligible := r.world.Kubernetes && r.cfg.Main && r.wasReady && !r.nested.joined && !r.plainInit
	return eligible && r.request.Signal != 0 && !r.request.LiveRefused && r.requestedAt.Sub(end) <= newsLag
}

// isJob reports whether a script has used its server, as in `pg_ctl start; psql; pg_ctl stop`. A client may be too quick for any survey.
func (r *record) isJob() bool {
	return !r.leftServing && (len(r.clients) > 0 || r.ranBeside && r.namesClient)
}

// mustNotComplete reports whether an unrequested success of the run is a failure.
func (r *record) mustNotComplete() bool {
	if r.cfg.ExitZero != model.ExitZeroAuto {
		return r.cfg.ExitZero == model.ExitZeroFail
	}
	server, _ := r.lastServer()
	job := r.isJob() && server.pid != r.command.pid && len(server.stopSignals) == 0 && len(r.command.stopSignals) == 0 && r.cfg.PIDFile == "" && server.at.Sub(r.command.at) < newsLag
	return r.fatalLine || r.wasReady && r.cfg.HasReadyChecks() && !r.world.Terminal && !job
}

func (r *record) factsOf(e exit, whose string) exitcode.Facts {
	facts := exitcode.Facts{
		Program: whose, Status: e.status, Shutdown: e.shutdown, Uptime: e.at.Sub(r.startedAt), Trigger: r.reason, Detail: r.detail,
		StopSignals: r.stopSignals(e), Forwarded: r.forwarded, HeapExhausted: e.heap,
	}
	if r.reason == exitcode.Stopped {
		facts.Uptime = r.stopBegan.Sub(r.startedAt)
	}
	// A kill from before the stop does not spoil a clean one, and a helper's ending is put down to a kill only if it died of KILL.
	spoilt := r.cfg.Main && (!e.oom.beforeStop || r.failed(e))
	facts.OOMKilled = e.oom.suspected() && !e.killed && (e.status.By(syscall.SIGKILL) || spoilt)
	if r.memory != nil {
		facts.MemoryKnown, facts.MemoryLimit, facts.MemoryPeak, facts.MemoryDetail = true, r.memory.Limit, r.memory.Peak, r.memory.Sample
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

// stopSignals returns the signals by which a process may have died cleanly in the stop.
func (r *record) stopSignals(e exit) []syscall.Signal {
	clean := slices.Clone(e.stopSignals)
	if r.bornInStop(e) {
		// The signal may have ended the script between the two forks of `server | cat`, and left the server no reader.
		clean = append(clean, syscall.SIGPIPE)
	}
	if r.reason != "" && (r.cfg.Stop.PreStop != nil || !e.inStop) {
		clean = append(clean, r.usualStopSignals()...) // A hook, candor's or the kubelet's, may have sent one.
	}
	return clean
}

func (r *record) usualStopSignals() []syscall.Signal {
	usual := []syscall.Signal{syscall.SIGTERM, syscall.SIGINT}
	if steps := r.cfg.Stop.Steps; len(steps) > 0 {
		usual = append(usual, steps[0].Signal)
	}
	return usual
}

// isOrderly reports whether a status looks like the answer to somebody's stop.
func (r *record) isOrderly(status exitcode.Status) bool {
	return r.isClean(status, r.usualStopSignals())
}

func (r *record) isClean(status exitcode.Status, stopSignals []syscall.Signal) bool {
	return r.policy().Decide(exitcode.Facts{Trigger: exitcode.Stopped, Status: status, StopSignals: stopSignals}).Reason == exitcode.Stopped
}
