package simulation

import (
	"cmp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// history is what the rules remember about a container.
type history struct {
	horizon         time.Duration // when the simulation gives up waiting for the end
	requestedAt     time.Duration // 0 until a stop is requested
	requests        []syscall.Signal
	unanswered      int
	lostTime        time.Duration // in pauses and hangs, for which no bound can hold
	signalledUnseen bool          // a signal has gone out with no snapshot of its recipient
	joined          bool          // the request has come during a stop with another signal
	procHung        bool
	somethingStuck  bool
	gaveUp          bool // candor has begun a stop of its own, or a main program has ended
}

// account is what they remember about a run.
type account struct {
	stopBegan        time.Duration // 0 until its checks are ended
	endedUnasked     bool
	heldSince        time.Duration // in a nested candor
	resets, survived int           // the crashes of a worker, and the crashes that candor has counted
	ending           *exitcode.Ending
}

// The figures that the manual promises.
const (
	ownStopTimeout = 5 * time.Minute
	nonMainTimeout = 5 * time.Second
	wrappersTurn   = 5 * time.Second
)

// sighted reports whether candor could always see its tree.
func (s *sim) sighted() bool { return !s.blind && !s.procHung }

// mayHaveSignalledUnseen reports whether /proc may have been too slow to tell candor that its signal went to a script.
func (s *sim) mayHaveSignalledUnseen() bool {
	return s.blind || s.signalledUnseen
}

// judge holds each effect against the rules.
func (s *sim) judge(effect machine.Effect) {
	switch e := effect.(type) {
	case machine.Spawn:
		s.require(s.requestedAt == 0, "nothing starts after a stop request")
		s.judgeOverlap(e.Run.Program)
	case machine.EndChecks:
		r := s.runs[e.Run.Program]
		r.stopBegan, r.endedUnasked = max(s.now, 1), r.mainEnded()
	case machine.RunPreStop:
		s.require(s.runs[e.Run.Program].heldSince == 0 || s.lostTime > 0, "pre-stop does not run for a database that is held")
	case machine.Send:
		s.judgeSend(e)
	case machine.StopBegan:
		s.gaveUp = s.gaveUp || !e.Requested
	case machine.Reply:
		s.unanswered--
	case machine.Ended:
		s.judgeEnding(e)
	case machine.Finish:
		s.judgeFinish(e.Ending)
	}
}

func (s *sim) judgeOverlap(program int) {
	alone := len(s.runs) == 1
	for _, t := range s.tasks {
		if t.alive() && t.run.id.Program == program && (alone && !s.blind || s.sighted()) {
			s.require(s.somethingStuck, "no two runs of one program overlap")
		}
	}
}

func (s *sim) judgeSend(e machine.Send) {
	s.require(e.To > 1 || e.To < -1, "no signal goes to everyone")
	s.require(!slices.Contains(s.reused, e.To), "no signal goes to a pid that has been reaped")
	s.signalledUnseen = s.signalledUnseen || !s.afterSnapshot && e.Signal != syscall.SIGHUP
	for _, t := range s.reached(e.To) {
		stopSignal := e.Signal == term || e.Signal == interrupt
		if e.Signal == syscall.SIGKILL {
			s.judgeKill(t)
		} else if t == t.run.server && stopSignal && len(s.requests) < 2 && s.sighted() && t.run.Wrapper != execs && (t.run.respawned == 0 || !t.run.cfg.SignalGroup) {
			// A long pause makes a snapshot seem hung, and a run that is ended blind leaves its processes to the final sweep.
			leftToTheSweep := t.run.released && s.lostTime > 0
			s.require(!slices.Contains(t.had, e.Signal) || leftToTheSweep, "a server gets each stop signal once")
			s.require(!s.calm || !t.run.draining || len(t.run.cfg.Stop.Steps) > 1 || t.run.cfg.SignalGroup || s.joined, "no drain is cut short")
		}
		t.had = append(t.had, e.Signal)
	}
}

func (r *run) mainEnded() bool {
	return !r.command.alive() || r.Wrapper == nests && !r.server.alive() || (r.cfg.PIDFile != "" || byName(r.cfg)) && (r.respawned > 0 || r.server != nil && !r.server.alive())
}

func (s *sim) judgeKill(t *task) {
	r := t.run
	passed := func(since, timeout time.Duration) bool { return since > 0 && s.now-since >= timeout }
	if r.released {
		// It belonged to no program, so the first main one's timeout applies.
		firstMain := s.cfg.Programs[slices.IndexFunc(s.cfg.Programs, func(p *model.Program) bool { return p.Main })]
		s.require(passed(r.stopBegan, firstMain.Stop.LeftoverTimeout) || passed(s.requestedAt, cmp.Or(s.cfg.StopTimeout, s.horizon)) || s.somethingStuck || !s.sighted(),
			"nothing gets KILL before its deadline")
		return
	}
	steps := r.cfg.Stop.Steps
	tooYoungToBeSeen := t.parent != nil && t.parent.Ignored.Has(term) && s.now-t.born < 3*s.slowness+s.lostTime
	if t == r.server {
		r.killedUnseen = tooYoungToBeSeen
	}
	tooYoungToBeSeen = tooYoungToBeSeen || r.killedUnseen && t.born >= r.server.born // So are its workers.
	s.require(r.cfg.Stop.Timeout > 0 && passed(r.stopBegan, r.cfg.Stop.Timeout) ||
		s.cfg.StopTimeout > 0 && passed(s.requestedAt, s.cfg.StopTimeout) ||
		(s.gaveUp || !r.cfg.Main || r.endedUnasked) && passed(r.stopBegan, ownStopTimeout) ||
		t == r.command && r.respawned > 1 && len(t.had) > 0 || // a loop that its signal has not ended
		len(steps) == 2 && steps[1].Signal == syscall.SIGKILL && passed(r.stopBegan, steps[0].Wait) ||
		(r.endedUnasked || r.mainEnded() && (t.Ignored.Has(term) || tooYoungToBeSeen || t == r.command && len(t.had) > 0)) && passed(r.stopBegan, r.cfg.Stop.LeftoverTimeout),
		"nothing gets KILL before its deadline")
}

func (s *sim) judgeEnding(e machine.Ended) {
	s.require(e.Ending.Reason.Failure() == (e.Ending.Code != 0), "an ending exits 0 exactly if it is no failure")
	s.require(strings.HasPrefix(e.Ending.Message, "candor: "+string(e.Ending.Reason)+": "), "the message gives the reason")
	if e.Survived {
		r := s.runs[e.Run.Program]
		r.survived++
		s.require(e.Ending.Reason.Failure() && r.survived <= r.resets+r.respawned, "no crash is invented, or counted twice")
		return
	}
	s.gaveUp = s.gaveUp || e.Next == "" && s.cfg.Programs[e.Run.Program].Main
	r := s.runs[e.Run.Program]
	if r == nil {
		return
	}
	r.ending = &e.Ending
	if r.id != e.Run {
		return // This start was refused.
	}
	if s.calm {
		s.require(!e.Ending.Reason.Failure() || s.mayFailThoughCalm(r), "no clean stop is a failure")
	}
	if r.heldSince > 0 && r.heldSince < r.stopBegan && s.lostTime == 0 {
		s.require(e.Ending.Reason != exitcode.Unhealthy && e.Ending.Reason != exitcode.NeverReady, "a nested hold is no failure")
	}
	if s.serverFailedInSight(r) {
		s.require(e.Ending.Reason.Failure(), "no failure of a server is a clean ending")
	}
}

// mayFailThoughCalm is true where the settings themselves make a failure of it, or
// where a snapshot took so long that su had to be signalled, as any other init would.
func (s *sim) mayFailThoughCalm(r *run) bool {
	liveBeforeReady := len(r.cfg.Checks) > 0 && !r.cfg.HasReadyChecks()
	return liveBeforeReady && r.ending.Reason == exitcode.Unhealthy || s.blind && r.cfg.PIDFile != "" ||
		r.Wrapper == su && s.snapshots > quickSnapshots && len(r.command.had) > 0
}

// serverFailedInSight reports whether a run's server has failed in a way that candor is bound to notice.
func (s *sim) serverFailedInSight(r *run) bool {
	server := r.server
	if server == nil || server.alive() || server.status == success || r.heldSince > 0 || server.status.Signal == syscall.SIGKILL {
		return false
	}
	if server.followed && byName(r.cfg) && (!r.statusLost || r.Logs) && r.respawned == 0 && r.Wrapper != nests && s.lostTime == 0 {
		return true
	}
	switch r.Wrapper {
	case direct, execs:
		return true
	case dies, forwards, drains, sits, ignores:
		// A status that a wrapper has collected and not passed on is lost, unless candor follows the server.
		collectedInVain := server.parent != nil && r.command.status != asShell(server.status)
		return r.cfg.PIDFile == "" && s.sighted() && !r.Deaf && !collectedInVain
	}
	return false
}

func (s *sim) judgeFinish(verdict exitcode.Ending) {
	for _, r := range s.runs {
		if r != nil && r.cfg.Main && r.ending != nil && r.ending.Reason.Failure() {
			s.require(verdict.Code != 0, "no failure exits 0")
		}
	}
	s.require(s.unanswered == 0, "every command is answered")
	if s.sighted() && !s.somethingStuck {
		s.require(!slices.ContainsFunc(s.tasks, (*task).alive), "candor outlives its tree")
	}
}

func (s *sim) noteRequest(sig syscall.Signal) {
	s.requests = append(s.requests, sig)
	if s.requestedAt == 0 {
		s.requestedAt = s.now
		s.joined = slices.ContainsFunc(s.runs, func(r *run) bool { return r != nil && r.stopBegan > 0 && !r.released })
		s.awaitTurn(len(s.runs) - 1)
	}
}

// awaitTurn sees to it that the last main program that still runs has its signal within a bound, and then turns to the next.
func (s *sim) awaitTurn(program int) {
	for ; program >= 0; program-- {
		if r := s.runs[program]; r != nil && r.cfg.Main && !r.released {
			s.awaitSignal(r, s.now)
			return
		}
	}
}

func (s *sim) awaitSignal(r *run, since time.Duration) {
	bound := time.Second + s.lostTime
	if len(s.runs) > 1 {
		bound += nonMainTimeout
	}
	if r.cfg.Stop.PreStop != nil {
		bound += r.cfg.Stop.PreStopTimeout
	}
	if len(r.cfg.Server.Names) > 0 {
		bound += 2 * slowSnapshot // Only a snapshot can show who is to get the signal.
	}
	if r.released {
		s.awaitTurn(r.id.Program - 1)
		return
	}
	if s.follows(r.cfg) && r.Wrapper != nests {
		// A wrapper may go first, and snapshots may be slow. Whoever signals the server, it has to come.
		if server := r.server; server.alive() && s.sighted() && s.now-max(since, server.born) > bound+wrappersTurn+4*slowSnapshot {
			s.require(r.askedToStop || len(server.had)+len(server.pending) > 0 || r.draining && (r.command.alive() || s.now-r.command.died < 4*slowSnapshot+s.lostTime) || s.mayKeepTheSignal(r) || r.Wrapper == execs && s.signalledUnseen, "a stop request reaches the server behind its wrapper in time")
		}
	} else if main := r.command; s.now-since > bound && main.alive() && r.cfg.PIDFile == "" {
		want := s.requests[0]
		if steps := r.cfg.Stop.Steps; len(steps) > 0 {
			want = steps[0].Signal
		}
		if r.Wrapper == nests && s.follows(r.cfg) && slices.Contains(main.had, term) {
			want = term // It had its turn as a wrapper before it joined, and stops the server itself.
		}
		if r.cfg.Stop.Repeatable && (slices.Contains(main.had, term) && main.ShellOrExecTool || slices.Contains(main.absorbed, term)) {
			want = term // A preset's own signal is for its server, and not for a script.
		}
		if r.endedUnasked && len(main.had) > 0 {
			want = main.had[0] // The request has joined a stop of leftovers, which may be past its first step.
		}
		s.require(slices.Contains(main.had, want) || slices.Contains(main.had, syscall.SIGKILL) || want == term && len(main.absorbed) > 0 && len(main.had) > 0 ||
			slices.Contains(main.absorbed, want) && (len(main.had) > 0 || s.mayHaveSignalledUnseen() || s.now-since < bound+2*slowSnapshot),
			"a stop request reaches the database in time")
	}
	s.after(2*time.Second, func() { s.awaitSignal(r, since) })
}

// mayKeepTheSignal is true while a server that a second TERM could harm is left to a wrapper that has had one.
func (s *sim) mayKeepTheSignal(r *run) bool {
	recent := r.command.alive() || s.now-r.command.died < r.cfg.Stop.LeftoverTimeout+s.lostTime+4*slowSnapshot
	return !r.cfg.Stop.Repeatable && recent && r.command.Caught.Has(term) && len(r.command.had) > 0 && r.server != r.command
}

// judgeEnd allows a container to outlast its stop only for a process that candor has to wait for.
func (s *sim) judgeEnd() {
	if s.finish != nil || s.somethingStuck {
		return
	}
	s.require(slices.ContainsFunc(s.runs, func(r *run) bool { return r != nil && s.holdsOut(r) }) || len(s.runs) > 1 && s.strayHoldsOut(),
		"a stop ends once the processes obey")
}

func (s *sim) strayHoldsOut() bool {
	return slices.ContainsFunc(s.tasks, func(t *task) bool { return t.alive() && t.Name == "db" && t.run.SitsOutTerm })
}

func (s *sim) holdsOut(r *run) bool {
	if r.released {
		return false
	}
	keepsTheSignal := r.Wrapper == sits || r.Wrapper == ignores || r.Wrapper == respawns
	switch {
	case r.SitsOutTerm && r.server.alive(), r.Wrapper == sits && s.mayKeepTheSignal(r):
		return true
	case r.Wrapper == execs:
		return len(r.command.absorbed) > 0 && s.mayHaveSignalledUnseen()
	case s.blind:
		return keepsTheSignal
	}
	return keepsTheSignal && r.command.alive() && r.cfg.PIDFile == "" && !s.follows(r.cfg) && r.server.alive()
}
