package simulation

import (
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/signals"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// driver does what the supervisor's loop does, with every answer late by a time of its own.
type driver struct {
	machine       *machine.Machine
	runs          []*run // the latest of each program, or nil
	wake          time.Time
	childless     bool
	steps         int
	snapshots     int
	afterSnapshot bool // the present step began with a snapshot's answer

	slowness    time.Duration // the longest that an answer usually takes
	pausedUntil time.Duration // candor gets no CPU until then, while its programs do
	procHangs   time.Duration // until then
	finish      *exitcode.Ending
}

// run is one start of a program, as it truly is.
type run struct {
	image
	id                machine.RunID
	cfg               *model.Program
	command, server   *task
	pidFile           model.PID
	serving           bool
	flushing          bool
	interrupted       bool // the server has had an INT, from anyone
	killedUnseen      bool // the server got KILL before any snapshot could have shown it
	askedToStop       bool // the server has had a stop signal, from anyone
	statusLost        bool // candor could not read a server's status
	managerStops      bool
	draining, drained bool // its script's trap
	respawned         int

	innerHeld bool
	report    func(machine.Event) // to the outer candor

	checking, released bool
	account
}

func (s *sim) boot() {
	s.machine = machine.New(s.cfg, machine.Environment{Kubernetes: s.kubernetes})
	s.runs, s.childless = make([]*run, len(s.cfg.Programs)), true
	s.slowness = pick(s, time.Millisecond, 20*time.Millisecond, 150*time.Millisecond)
	s.step(machine.MemoryRead{Limit: 1 << 30})
	s.step(machine.Tick{})
}

// answer has the loop do something soon.
func (s *sim) answer(do func()) { s.onLoop(s.upTo(s.slowness), do) }

func (s *sim) onLoop(delay time.Duration, do func()) {
	s.after(delay, func() {
		if s.now < s.pausedUntil {
			s.onLoop(s.pausedUntil-s.now+s.upTo(time.Millisecond), do)
		} else {
			do()
		}
	})
}

func (s *sim) step(event machine.Event) {
	s.steps++
	s.require(s.steps < 200_000, "the machine and its driver come to rest")
	s.trace(event)
	now := epoch.Add(s.now)
	effects, changed := s.machine.Step(now, event)
	if _, tick := event.(machine.Tick); tick && s.now > 0 && (s.wake.IsZero() || s.wake.After(now)) {
		s.require(!slices.ContainsFunc(effects, isNotTakeSnapshot), "the machine announces each of its deadlines")
	}
	var spawned []machine.Event
	for _, effect := range effects {
		if send, ok := effect.(machine.Send); ok && s.tracing {
			s.say("   send %s to %d", signals.Name(send.Signal), send.To)
		}
		s.afterSnapshot = isSnapshotTaken(event)
		if s.firstBoot != nil {
			s.judgeFirstBoot(effect)
		} else {
			s.judge(effect)
		}
		if answer := s.perform(effect); answer != nil {
			spawned = append(spawned, answer)
		}
	}
	if wake := s.machine.NextTickAt(); changed && !wake.Equal(s.wake) {
		s.wake = wake
		if !wake.IsZero() {
			s.require(wake.After(now), "a deadline lies in the future")
			s.onLoop(wake.Sub(now), func() {
				if s.wake.Equal(wake) {
					s.step(machine.Tick{})
				}
			})
		}
	}
	for _, answer := range spawned {
		s.step(answer)
	}
}

func isSnapshotTaken(event machine.Event) bool {
	_, taken := event.(machine.SnapshotTaken)
	return taken
}

func isNotTakeSnapshot(effect machine.Effect) bool {
	_, snapshot := effect.(machine.TakeSnapshot)
	return !snapshot
}

func (s *sim) trace(event machine.Event) {
	if s.tracing {
		switch event.(type) {
		case machine.Tick, machine.SnapshotTaken, machine.Checked, machine.Prepared, machine.MemoryRead:
		default:
			s.say("-> %T%+v", event, event)
		}
	}
}

// perform returns the answer to a Spawn, which alone comes before any other event.
func (s *sim) perform(effect machine.Effect) machine.Event {
	switch e := effect.(type) {
	case machine.Prepare:
		s.answer(func() { s.step(machine.Prepared(e)) })
	case machine.Spawn:
		return s.spawn(e.Run)
	case machine.Send:
		for _, t := range s.reached(e.To) {
			s.deliver(t, e.Signal)
		}
	case machine.TakeSnapshot:
		s.startSnapshot(e)
	case machine.WatchServer:
		s.watchServer(s.runs[e.Run.Program], e.PID)
	case machine.WatchExit:
		s.follow(e)
	case machine.ValidateDataDir:
		answer := machine.DataDirValidated{Run: e.Run, PID: e.Server.PID}
		s.answer(func() { s.step(answer) })
	case machine.RunPreStop:
		s.onLoop(s.upTo(30*time.Second), func() { s.step(machine.PreStopEnded(e)) })
	case machine.EndChecks:
		s.runs[e.Run.Program].checking = false
	case machine.Release:
		if r := s.runs[e.Run.Program]; r != nil {
			r.checking, r.released = false, true
		}
	case machine.Log:
		s.say("   log %s", e.Text)
	case machine.Ended:
		s.say("   %s %s", e.Ending.Message, e.Next)
	case machine.Finish:
		s.say("   EXIT %d", e.Ending.Code)
		s.finish = &e.Ending
	}
	return nil
}

func (s *sim) spawn(id machine.RunID) machine.Event {
	if !s.calm && s.oneIn(40) {
		return machine.StartRefused{Run: id, Reason: exitcode.SpawnFailed, Code: 126, Detail: "no process could be created"}
	}
	r := &run{image: s.images[id.Program], id: id, cfg: s.cfg.Programs[id.Program], checking: true}
	s.runs[id.Program], s.childless = r, false
	r.command = s.fork(nil, r, "command")
	if len(s.runs) > 1 {
		r.command.OwnerTag = id.OwnerTag()
	}
	spawned := machine.Spawned{Run: id, PID: r.command.PID}
	if s.firstBoot != nil {
		spawned.EmptyDir = "/data"
		s.runEntryPoint(r)
	} else {
		s.launch(r)
	}
	if len(r.cfg.Checks) > 0 {
		s.check(r)
	}
	return spawned
}

func (s *sim) check(r *run) {
	s.after(time.Second+s.upTo(4*time.Second), func() {
		if !r.checking {
			return
		}
		var result model.CheckResult
		if r.serving && r.server.alive() && !r.server.Stopped {
			result.State = model.Serving
		}
		s.answer(func() { s.step(machine.Checked{Run: r.id, Result: result}) })
		s.check(r)
	})
}

// startSnapshot lists the processes, reads them a little later, and delivers the result later still.
// After many snapshots they become slow, or the waiting in long stops would be most of the work.
func (s *sim) startSnapshot(query machine.TakeSnapshot) {
	s.snapshots++
	delay := max(s.upTo(s.slowness), s.procHangs-s.now)
	if s.snapshots > quickSnapshots && s.oneIn(2) {
		delay += slowSnapshot
	}
	s.after(delay, func() {
		listed, runFacts := slices.Clone(s.tasks), s.runFacts(query.Runs)
		s.after(s.upTo(s.slowness), func() {
			seen, readAt := s.snapshot(listed, query.SnapshotQuery), s.now
			s.answer(func() {
				for i, p := range seen.Processes {
					if p.Age > 0 {
						seen.Processes[i].Age += s.now - readAt
					}
				}
				s.step(machine.SnapshotTaken{Snapshot: seen, Runs: runFacts})
			})
		})
	})
}

const quickSnapshots, slowSnapshot = 60, 2 * time.Second

func (s *sim) reap() {
	for s.finish == nil {
		i := slices.IndexFunc(s.tasks, func(t *task) bool { return t.Zombie })
		if i < 0 {
			break
		}
		t := s.tasks[i]
		s.remove(t)
		s.reused = append(s.reused, t.PID)
		exited := machine.Exited{PID: t.PID, Group: t.Group, OwnerTag: t.OwnerTag, Status: t.status}
		if !s.blind { // The name of a child comes from /proc.
			exited.Name = t.Name
		}
		s.step(exited)
	}
	if len(s.tasks) == 0 && !s.childless {
		s.childless = true
		s.step(machine.Childless(true))
	}
}

func (s *sim) runFacts(queries []machine.RunQuery) map[machine.RunID]machine.RunFacts {
	if queries == nil {
		return nil
	}
	runFacts := map[machine.RunID]machine.RunFacts{}
	for _, query := range queries {
		r := s.runs[query.Run.Program]
		var facts machine.RunFacts
		if query.Written && s.firstBoot.written {
			facts.WrittenDir = "/data"
		}
		if query.PIDFile {
			facts.PIDInFile = r.pidFile
		}
		if query.Reach && r.serving && r.server.alive() {
			facts.Reach = r.Reach
		}
		runFacts[query.Run] = facts
	}
	return runFacts
}

// follow may come too late for the process, whose status is then lost on any kernel.
func (s *sim) follow(e machine.WatchExit) {
	r := s.runs[e.Run.Program]
	if i := slices.IndexFunc(s.tasks, func(t *task) bool { return t.PID == e.Process.PID }); i >= 0 {
		s.tasks[i].followed = true
	} else if e.IsServer && e.Process.PID == r.server.PID {
		s.tellOfExit(r.server, true)
	} else {
		s.tellOfExit(&task{Process: e.Process, run: r, status: exitcode.Status{Code: 1}}, true)
	}
}

// tellOfExit tells the machine of the end of a process that it follows, whoever its parent is.
func (s *sim) tellOfExit(t *task, statusLost bool) {
	r := t.run
	s.answer(func() {
		s.reap()
		if r.released || !s.machine.Supervises(t.PID) {
			return
		}
		if !statusLost {
			s.step(machine.Exited{PID: t.PID, Status: t.status})
			return
		}
		r.statusLost = true
		s.step(machine.Exited{PID: t.PID, Status: exitcode.Status{Unknown: true}})
		read := machine.ShutdownEvidence{Run: r.id, PID: t.PID}
		if r.Logs && t.status == success {
			read.Shutdown = exitcode.ShutdownClean
		} else if r.Logs {
			read.Shutdown = exitcode.ShutdownFailed
		}
		s.onLoop(s.upTo(time.Second), func() { s.step(read) })
	})
}

// watchServer passes on a server's word that it is shutting down.
func (s *sim) watchServer(r *run, pid model.PID) {
	s.onLoop(time.Second, func() {
		switch {
		case !r.Logs || r.released || r.server.PID != pid || !r.server.alive():
		case r.askedToStop:
			s.step(machine.ServerReported{Run: r.id, PID: pid, ShuttingDown: true})
		default:
			s.watchServer(r, pid)
		}
	})
}

func (s *sim) noticeFreeze(t *task) {
	if t.parent == nil || t.followed && t.run.cfg.PIDFile != "" {
		s.answer(func() {
			if t.alive() {
				s.step(machine.Frozen{PID: t.PID, Frozen: t.Stopped})
			}
		})
	}
}
