package simulation

import (
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// scheduleFaults plans a container's life, which ends with a stop request. Each happening follows
// the one before by anything from a nanosecond to seconds, so that it can fall on any step.
func (s *sim) scheduleFaults() {
	harmless := []func(*run){s.command, s.command, s.innerHold, s.tick}
	faults := []func(*run){s.command, s.crash, s.crash, s.reset, s.killAnything, s.oomKill, s.freeze, s.pause, s.hangProc, s.innerHold, s.hangUp, s.tick}
	if s.calm {
		faults = harmless
	}
	at, count := time.Duration(0), s.IntN(7)
	request := s.IntN(count + 1)
	if s.oneIn(2) {
		request = count
	}
	for i := 0; i <= count; i++ {
		at += s.upTo(pick(s, 200*time.Millisecond, 20*time.Second, 20*time.Second))
		if i == request || !s.calm && i > request && s.oneIn(8) {
			s.onLoop(at, s.requestStop)
			continue
		}
		fault := pick(s, faults...)
		s.onLoop(at, func() {
			if r := pick(s, s.runs...); r != nil && !r.released {
				fault(r)
			}
		})
	}
	s.horizon = at + time.Duration(len(s.runs))*2*time.Minute
	if s.oneIn(30) {
		s.horizon += 10 * time.Minute // past the deadline of a stop that candor begins
	}
}

func (s *sim) requestStop() {
	s.reap() // The loop does so too, so that what has happened already is not put down to the request.
	sig := pick(s, term, term, interrupt)
	s.noteRequest(sig)
	s.step(machine.Signal{Signal: sig})
}

func (s *sim) command(r *run) {
	s.unanswered++
	verb := pick(s, model.VerbHold, model.VerbHold, model.VerbResume, model.VerbRestart)
	s.step(machine.AdminRequest{Verb: verb, Program: r.cfg.Name})
	if verb == model.VerbHold && s.oneIn(2) {
		s.onLoop(s.upTo(20*time.Second), func() {
			s.unanswered++
			s.step(machine.AdminRequest{Verb: model.VerbResume, Program: r.cfg.Name})
		})
	}
}

func (s *sim) tick(*run) {
	s.step(machine.Tick{})
	s.machine.Programs()
}

func (s *sim) hangUp(*run) { s.step(machine.Signal{Signal: syscall.SIGHUP}) }

func (s *sim) crash(r *run) {
	if r.server.alive() {
		s.exit(r.server, pick(s, exitcode.Status{Signal: syscall.SIGSEGV}, exitcode.Status{Code: 1}, success))
	}
}

// reset is a crash of a worker, which the server replaces.
func (s *sim) reset(r *run) {
	if server := r.server; server.alive() && server.worker != nil && !r.flushing {
		s.exit(server.worker, exitcode.Status{Code: 2})
		s.later(server, s.upTo(time.Second), func() { s.forkWorker(server) })
		r.resets++
	}
}

func (s *sim) killAnything(*run) {
	if len(s.tasks) == 0 {
		return
	}
	if t := pick(s, s.tasks...); s.oneIn(10) && t.alive() {
		s.say("%d is stuck on a disk", t.PID)
		t.stuck, s.somethingStuck = true, true
	} else {
		s.deliver(t, syscall.SIGKILL)
	}
}

// oomKill counts the kill before the victim has ended, as the kernel does.
func (s *sim) oomKill(r *run) {
	s.step(machine.OOMKilled{Kills: 1})
	if s.oneIn(2) {
		s.deliver(r.server, syscall.SIGKILL)
	}
}

func (s *sim) freeze(r *run) {
	server := r.server
	s.deliver(server, syscall.SIGSTOP)
	s.after(s.upTo(40*time.Second), func() { s.deliver(server, syscall.SIGCONT) })
}

func (s *sim) pause(*run) {
	pause := s.upTo(8 * time.Second)
	s.say("candor pauses for %s", pause)
	s.pausedUntil, s.lostTime = s.now+pause, s.lostTime+pause
}

func (s *sim) hangProc(*run) {
	hang := s.upTo(20 * time.Second)
	s.say("/proc hangs for %s", hang)
	s.procHangs, s.lostTime, s.procHung = s.now+hang, s.lostTime+hang, true
}

// innerHold has an administrator hold the database of a nested candor.
func (s *sim) innerHold(r *run) {
	if r.Wrapper != nests || r.innerHeld || !r.serving || !r.server.alive() || r.stopBegan != 0 {
		return
	}
	r.innerHeld = true
	r.report(machine.NestedHeld)
	s.later(r.command, 2*s.slowness+s.lostTime, func() {
		r.heldSince = s.now
		s.deliver(r.server, interrupt)
	})
}
