package simulation

import (
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/config"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

// firstBoot is a container whose script sets up an empty directory, as it truly is.
// It has the same kernel and driver as the others, and rules of its own.
type firstBoot struct {
	execs, fails bool
	// impatient means that a second request or --stop-timeout may end the wait.
	impatient bool

	written, finished bool
	// signalledEarly means that a signal was decided on before the set-up had begun.
	signalledEarly bool
	begunAt        time.Duration
	recorded       machine.SetupState
}

func TestFirstBoots(t *testing.T) {
	reported, endings := map[string]bool{}, map[exitcode.Reason]bool{}
	for seed := uint64(1); seed <= *runs/10; seed++ {
		s := simulateScenario(seed, false, (*sim).beginFirstBoot, (*sim).judgeFirstBootsEnd)
		if s.violation != "" && !reported[s.violation] {
			reported[s.violation] = true
			t.Errorf("seed %d breaks the rule: %s\n%s", seed, s.violation, simulateScenario(seed, true, (*sim).beginFirstBoot, (*sim).judgeFirstBootsEnd).transcript(24))
		}
		if s.finish != nil {
			endings[s.finish.Reason] = true
		}
	}
	if !endings[exitcode.Stopped] || !endings[exitcode.Failed] {
		t.Errorf("the only endings were %v", endings)
	}
}

func (s *sim) beginFirstBoot() {
	s.firstBoot = &firstBoot{execs: !s.oneIn(4), fails: s.oneIn(6), impatient: s.oneIn(4)}
	s.calm, s.oldKernel, s.images = true, s.oneIn(2), []image{{Startup: s.upTo(time.Second), Flush: s.upTo(time.Second), Logs: s.oneIn(2), Reach: server.Loopback}}
	program := config.ProgramSource{Name: "a", Command: []string{"entry.sh"}, Main: true, Settings: config.Layer{}}
	program.Settings.Set("preset", "postgres", "simulation")
	program.Settings.Set("server", "db", "simulation")
	if s.oneIn(4) {
		program.Settings.Set("pre-stop", "drain", "simulation")
	}
	requestAt := s.upTo(16 * time.Second)
	s.onLoop(requestAt, func() { s.step(machine.Signal{Signal: term}) })
	if s.firstBoot.impatient && s.oneIn(2) {
		program.Settings.Set("stop-timeout", "4s", "simulation")
	} else if s.firstBoot.impatient {
		s.onLoop(requestAt+s.upTo(4*time.Second), func() { s.step(machine.Signal{Signal: term}) })
	}
	s.source.Programs, s.horizon = []config.ProgramSource{program}, 5*time.Minute
	var err error
	s.cfg, err = config.Resolve(s.source)
	s.require(err == nil, "the settings are valid")
	s.boot()
}

// runEntryPoint makes the command go through the stages of a set-up. A step that fails ends it.
func (s *sim) runEntryPoint(r *run) {
	boot, script := s.firstBoot, r.command
	script.Name, script.Args, script.ShellOrExecTool = "entry.sh", []string{"sh", "entry.sh"}, true
	if s.oneIn(2) {
		script.catch(func(syscall.Signal) {}, interrupt) // as bash does, while a child runs
	}
	await := func(child *task, next func()) {
		script.onChildExit = func(ended *task) {
			if ended == child && child.status == success {
				next()
			} else if ended == child {
				s.exit(script, asShell(child.status))
			}
		}
	}
	tool := func(name string, status exitcode.Status, next func()) {
		child := s.fork(script, r, name)
		s.later(child, 500*time.Millisecond+s.upTo(3*time.Second), func() { s.exit(child, status) })
		await(child, next)
	}
	finish := func() {
		boot.finished = true
		if boot.execs {
			s.serve(script)
			return
		}
		s.serve(s.fork(script, r, "entry.sh"))
		await(r.server, func() { s.exit(script, success) })
	}
	seed := func() {
		temporary := s.fork(script, r, "entry.sh")
		s.serve(temporary)
		status := success
		if boot.fails {
			status.Code = 3
		}
		tool("psql", status, func() {
			if !temporary.alive() || r.flushing {
				s.exit(script, exitcode.Status{Code: 2})
				return
			}
			await(temporary, finish)
			s.deliver(temporary, term)
		})
	}
	tool("chown", success, func() {
		boot.written, boot.begunAt = true, s.now
		tool("initdb", success, seed)
	})
}

func (s *sim) judgeFirstBoot(effect machine.Effect) {
	boot := s.firstBoot
	switch e := effect.(type) {
	case machine.BecameReady:
		s.require(boot.finished, "a temporary server is never ready")
	case machine.Send:
		s.require(!slices.Contains(s.reused, e.To), "no signal goes to a pid that has been reaped")
		for _, t := range s.reached(e.To) {
			t.had = append(t.had, e.Signal)
		}
		// No snapshot can show what began after it, and a stop takes a snapshot of its own before it signals.
		unseen := !boot.written || s.now-boot.begunAt < 100*time.Millisecond+8*s.slowness
		boot.signalledEarly = boot.signalledEarly || unseen
		s.require(unseen || boot.finished || boot.impatient || !s.runs[0].command.alive(), "no signal cuts a set-up short")
	case machine.SetupChanged:
		boot.recorded = e.State
		s.require(e.State != machine.SetupFinished || boot.finished, "no set-up is called finished before it has")
	case machine.Ended:
		halfDone := boot.written && !boot.finished
		undisturbed := !boot.impatient && !boot.signalledEarly
		s.require(e.Survived || !halfDone || e.Ending.Reason.Failure() && boot.recorded == machine.SetupUnfinished, "a set-up that did not finish is a failure, and is remembered")
		s.require(!undisturbed || e.Cause != model.SetupInterrupted, "a set-up that fails by itself was not interrupted")
		s.require(!undisturbed || boot.fails || e.Ending.Reason == exitcode.Stopped && boot.recorded != machine.SetupUnfinished, "a stop that has waited is clean")
	}
}

func (s *sim) judgeFirstBootsEnd() {
	absorbedUnseen := s.finish == nil && s.snapshots > quickSnapshots && len(s.runs[0].command.absorbed) > 0 // Snapshots were too slow to show that it went to a script.
	s.require(s.finish != nil || absorbedUnseen, "a stop in a first boot ends")
}
