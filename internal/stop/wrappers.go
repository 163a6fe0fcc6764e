package stop

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/server"
)

// wrapperPatience is how long a wrapper that has had TERM may seem to do nothing before candor goes past it.
const wrapperPatience = 5 * time.Second

// turnState says how far the wrappers have got with a stop of their own.
type turnState uint8

const (
	turnNotOffered turnState = iota // no survey has shown the server yet
	turnRunning                     // a wrapper has had TERM, and the server has had nothing from candor
	turnOver
)

// turn lets a wrapper that handles TERM go first, since it may drain the server or hand over its role.
type turn struct {
	state turnState
	// holder is the last wrapper that has had TERM, or 0 if all were passed by.
	holder process.PID
	// repeat is a further stop request, which waits for a survey to show that the holder is still there.
	repeat syscall.Signal
	// sat means that the holder did not get the server stopped.
	sat bool
	// respawns counts the servers that were started after the stop, and that candor had to stop too.
	respawns int
	// top is the child of candor that the server descends from, if that is not the server itself.
	top process.PID

	// What a holder does shows as processes with a command line that was not there before its TERM.
	began, lastBusy time.Time
	older           map[process.PID]bool
	routine         map[habit]bool
	work            map[process.PID]bool
	lastSleep       process.Info
	// blockedAt is when the holder last had reason to wait for an older command.
	blockedAt time.Time
}

// habit tells one command from another. A helper's `sleep 2` is not the one in the holder's trap.
type habit struct {
	commandLine string
	holdersOwn  bool
}

func (t *turn) habitOf(p process.Info) habit { return habit{commandLine(p), p.Parent == t.holder} }

func commandLine(p process.Info) string { return strings.Join(p.Args, " ") }

// wrapperGoesFirst reports whether the server's signal has to wait for a wrapper.
func (s *Stop) wrapperGoesFirst(main process.Info, tree []process.Info) bool {
	t := &s.turn
	if main.PID != s.processes.Server || t.state == turnOver {
		return false
	}
	if main.Root != main.PID {
		t.top = main.Root
	}
	if t.state == turnRunning && !s.turnHasEnded(tree) {
		return true
	}
	t.state = turnOver
	if s.step > 1 || s.plan.SignalGroup || s.main().steps > 0 || s.reached(s.lastTurnAt()) {
		return false
	}
	// They go from the top down, so that a script which sits on the stop does not cost a manager below it its turn.
	for _, wrapper := range server.Wrappers(tree, main.PID, s.processes.Command) {
		if r := s.recipient(wrapper.PID); server.HandlesStop(wrapper) && !r.hadTurn && s.recipient(wrapper.Parent).mayBeFollowed() {
			s.giveTurn(wrapper, tree)
			return true
		}
	}
	return false
}

// mayBeFollowed is false for a wrapper that is no shell and has had its turn: what is below it is its own business.
func (r *recipient) mayBeFollowed() bool { return !r.hadTurn || r.launcher }

func (s *Stop) giveTurn(wrapper process.Info, tree []process.Info) {
	now := s.world.Now()
	s.turn = turn{state: turnRunning, holder: wrapper.PID, top: s.turn.top, began: now, lastBusy: now, older: map[process.PID]bool{}, routine: map[habit]bool{}}
	for _, p := range tree {
		s.turn.older[p.PID], s.turn.routine[s.turn.habitOf(p)] = true, true
	}
	s.restrain(wrapper, tree)
	r := s.recipient(wrapper.PID)
	if r.steps == 0 || s.signal() != syscall.SIGTERM {
		s.send(wrapper.PID, syscall.SIGTERM)
	}
	s.noteSignalled(wrapper, syscall.SIGTERM)
	s.noteBlockers(wrapper, syscall.SIGTERM, tree)
	r.hadTurn, s.mayHavePassedOn = true, true
	s.wake(wrapper)
	s.world.Log(model.Info, "%s (pid %d) handles TERM itself, so it goes first", wrapper.Name, wrapper.PID)
}

func (s *Stop) turnHasEnded(tree []process.Info) bool {
	holder, lives := find(tree, s.turn.holder)
	if lives && s.turn.repeat != 0 {
		s.world.Send(holder.PID, s.turn.repeat)
		s.turn.repeat = 0
	}
	s.watchWork(tree)
	switch {
	case s.step > 1, s.reached(s.lastTurnAt()):
	case !lives && (s.plan.Repeatable || s.turn.repeat != 0):
		return true
	case !s.reached(s.turn.lastBusy.Add(s.patienceWith(holder))):
		return false // One that has ended may have passed the signal on, so the server gets this time as well.
	}
	s.turn.sat = true
	if lives {
		s.world.Log(model.Info, "the server is still there %s after %s (pid %d) had TERM; going past it",
			human.Duration(s.world.Now().Sub(s.turn.began)), holder.Name, holder.PID)
	}
	return true
}

// lastTurnAt leaves the server half of the time before a KILL.
func (s *Stop) lastTurnAt() time.Time {
	if kill := s.firstLimit().at(); !kill.IsZero() {
		return s.stepAt.Add(kill.Sub(s.stepAt) / 2)
	}
	return time.Time{}
}

// watchWork notes whether the holder is busy. A command that it starts may take as long as it likes.
func (s *Stop) watchWork(tree []process.Info) {
	t, now := &s.turn, s.world.Now()
	below, work := map[process.PID]bool{t.holder: true}, map[process.PID]bool{}
	for _, p := range tree {
		if !below[p.Parent] || p.PID == s.processes.Server || !alive(p) {
			continue
		}
		below[p.PID] = true
		if t.older[p.PID] || p.WaitsForEver() {
			// The stop may have come just as the script was starting this command, ahead of its trap.
			t.routine[t.habitOf(p)] = true
			continue
		}
		if s.onlyPolls(p) {
			t.routine[t.habitOf(p)] = true
		}
		if t.work[p.PID] || len(p.Args) > 0 && !t.routine[t.habitOf(p)] && s.mayBeginWork() {
			work[p.PID], t.lastBusy = true, now
		}
	}
	t.work = work
}

// onlyPolls reports whether a command is the next turn of a loop that runs nothing but sleep, which consecutive
// pids prove. Such a script has passed TERM on and awaits the end, in vain if the server needs another signal.
func (s *Stop) onlyPolls(p process.Info) bool {
	last := s.turn.lastSleep
	if p.Name != "sleep" || len(p.Args) == 0 || s.draining() || s.signal() == syscall.SIGTERM {
		return false
	}
	s.turn.lastSleep = p
	return p.PID == last.PID+1 && slices.Equal(p.Args, last.Args)
}

// mayBeginWork reports whether a command that the holder starts now counts as work. That has a limit, or a loop that
// polls for the server's end would never be passed. What follows the server's end, such as a backup, is counted afresh.
func (s *Stop) mayBeginWork() bool {
	if !s.draining() {
		return s.world.Now().Sub(s.turn.began) < s.plan.HookTimeout
	}
	return !s.turn.sat || s.world.Now().Sub(s.drain.since) < s.plan.HookTimeout
}

// finishHolder sees to it that a wrapper which has had its turn ends after the server, and reports whether it is still there.
func (s *Stop) finishHolder(tree []process.Info) (holder process.Info, lives bool) {
	holder, lives = find(tree, s.turn.holder)
	if !lives {
		return holder, false
	}
	s.watchWork(tree)
	idle := min(s.world.Now().Sub(s.turn.lastBusy), s.world.Now().Sub(s.drain.since))
	// A shell that has sat on its TERM is in its routine, such as tail -f, and runs no trap until that ends.
	for _, p := range tree {
		inRoutine := p.Parent == holder.PID && s.turn.routine[s.turn.habitOf(p)] && s.mayBlock(p)
		if inRoutine && holder.Launcher && s.turn.sat && idle >= leftoverGrace && s.offer(p, syscall.SIGTERM) {
			s.noteBlockers(p, syscall.SIGTERM, tree)
		}
	}
	if s.awaitsBlocker(holder, tree) {
		s.turn.blockedAt = s.world.Now()
	}
	idle = min(idle, s.world.Now().Sub(s.turn.blockedAt))
	// One further server may belong to a last job, but a script that starts yet another is a loop that TERM does not end.
	if r := s.recipient(holder.PID); holder.Launcher && s.turn.respawns > 0 && s.startedServer(holder, tree) && !r.killed {
		s.killShell(holder, "keeps starting the server again")
	}
	// A manager that has stopped its server may have work left that candor cannot see, and is waited for.
	if r := s.recipient(holder.PID); (holder.Launcher || s.turn.sat) && idle >= s.patienceAfterServer() && !r.killed {
		s.killShell(holder, "seems to have done nothing since the server ended")
	}
	return holder, true
}

// startedServer reports whether the present server runs below a wrapper, or is a daemon beside it.
func (s *Stop) startedServer(wrapper process.Info, tree []process.Info) bool {
	return s.processes.Server != 0 && slices.ContainsFunc(server.Wrappers(tree, s.processes.Server, s.processes.Command), func(p process.Info) bool {
		return p.PID == wrapper.PID
	})
}

func find(tree []process.Info, pid process.PID) (process.Info, bool) {
	if i := slices.IndexFunc(tree, func(p process.Info) bool { return p.PID == pid && alive(p) }); i >= 0 {
		return tree[i], true
	}
	return process.Info{}, false
}

// safeSignal is the present step's signal for a process that a wrapper may have signalled already.
// A second INT is how a user says "abort", as it does to Redis's last save. A second TERM is harmless.
func (s *Stop) safeSignal() syscall.Signal {
	if s.mayHavePassedOn && s.step == 1 && s.signal() == syscall.SIGINT && !s.plan.Repeatable {
		return syscall.SIGTERM
	}
	return s.signal()
}
