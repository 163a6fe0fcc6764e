package machine

import (
	"maps"
	"slices"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine/server"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// kernel is a driver over a pretended process table, with a clock that moves only when told.
type kernel struct {
	machine   *Machine
	now       time.Time
	processes map[model.PID]*simProcess
	runs      map[int]RunID // the latest of each program
	nextPID   model.PID
	emptyDir  string // where a first boot is to be followed
	written   bool
	marks     bool   // a set-up's tool gets its mark
	fatal     bool   // the output ends on a server's fatal line
	refusal   string // of the next server's directory
	shared    bool
	reach     server.Reach
	blind     bool
	hung      bool // snapshots never return
	answers   []Event
	newKernel bool              // it tells how another's child has ended
	evidence  exitcode.Shutdown // what the next server to end leaves, where the kernel does not
	pidFile   model.PID

	onEffect func(Effect)
	finish   *exitcode.Ending
}

type simProcess struct {
	model.Process
	parent     model.PID // 0 for candor
	born       time.Time
	missedOnce bool // by the next snapshot
}

func newKernel(cfg *model.Config, onEffect func(Effect)) *kernel {
	return &kernel{
		machine: New(cfg, Environment{}), now: epoch, processes: map[model.PID]*simProcess{}, runs: map[int]RunID{}, nextPID: 10,
		onEffect: onEffect,
	}
}

func (k *kernel) step(event Event) {
	k.answers = append(k.answers, event)
	for steps := 0; len(k.answers) > 0; steps++ {
		if steps > 10000 {
			panic("the machine and its driver answer each other for ever")
		}
		event, k.answers = k.answers[0], k.answers[1:]
		effects, _ := k.machine.Step(k.now, event)
		for _, effect := range effects {
			k.perform(effect)
		}
	}
}

func (k *kernel) perform(effect Effect) {
	switch e := effect.(type) {
	case Prepare:
		k.runs[e.Run.Program] = e.Run
		k.answers = append(k.answers, Prepared(e))
	case Spawn:
		pid := k.nextPID
		k.nextPID += 10
		k.processes[pid] = &simProcess{Process: model.Process{PID: pid, Group: pid, Name: "p", ExecID: 2}, born: k.now}
		k.answers = slices.Insert(k.answers, 0, Event(Spawned{Run: e.Run, PID: pid, EmptyDir: k.emptyDir}))
	case TakeSnapshot:
		if !k.hung {
			k.answers = append(k.answers, k.snapshot(e))
		}
	case ValidateDataDir:
		k.answers = append(k.answers, DataDirValidated{e.Run, e.Server.PID, k.refusal, k.shared})
	case Finish:
		k.finish = &e.Ending
	}
	k.onEffect(effect)
}

func (k *kernel) pids() []model.PID { return slices.Sorted(maps.Keys(k.processes)) }

func (k *kernel) snapshot(query TakeSnapshot) SnapshotTaken {
	if k.blind {
		return SnapshotTaken{Snapshot: model.Snapshot{NoProc: true, Processes: k.children()}}
	}
	var list []model.Process
	for _, pid := range k.pids() {
		p := k.processes[pid].Process
		for p.Root = pid; k.processes[p.Root].parent != 0; {
			p.Root = k.processes[p.Root].parent
		}
		p.Parent, p.Args = k.processes[pid].parent, []string{p.Name, "argument"}
		p.Age = max(1, k.now.Sub(k.processes[pid].born))
		if own := k.processes[pid].Args; own != nil {
			p.Args = own
		}
		if !query.Usage {
			p.IO, p.IOUnreadable = 0, false
		}
		if k.processes[pid].missedOnce {
			k.processes[pid].missedOnce = false
		} else if !slices.Contains(query.Skip, p.Root) {
			list = append(list, p)
		}
	}
	runFacts := map[RunID]RunFacts{}
	for _, own := range query.Runs {
		k.marks = k.marks || k.written && own.Creators != nil
		facts := RunFacts{HasMarker: own.Written && k.marks, Fatal: own.Fatal && k.fatal}
		if own.Written && k.written {
			facts.WrittenDir = k.emptyDir
		}
		if own.PIDFile && own.Run.Program == 0 {
			facts.PIDInFile = k.pidFile
		}
		if own.Reach {
			facts.Reach = k.reach
		}
		runFacts[own.Run] = facts
	}
	return SnapshotTaken{model.Snapshot{Processes: list}, runFacts}
}

func (k *kernel) children() (list []model.Process) {
	for _, pid := range k.pids() {
		if p := k.processes[pid]; p.parent == 0 {
			list = append(list, model.Process{PID: pid, Root: pid, Group: p.Group, Name: "a process"})
		}
	}
	return list
}

func (k *kernel) fork(parent, pid model.PID) *simProcess {
	k.processes[pid] = &simProcess{model.Process{PID: pid, Group: k.processes[parent].Group, Name: "p", ExecID: 2}, parent, k.now, false}
	return k.processes[pid]
}

// die removes a process, and queues what a driver would tell of it.
func (k *kernel) die(pid model.PID, status exitcode.Status) {
	p := k.processes[pid]
	delete(k.processes, pid)
	for _, child := range k.processes {
		if child.parent == pid {
			child.parent = 0
		}
	}
	if p.parent == 0 {
		k.answers = append(k.answers, Exited{PID: pid, Group: p.Group, Status: status, Name: p.Name})
	} else if k.machine.Supervises(pid) {
		if !k.newKernel {
			status = exitcode.Status{Unknown: true}
		}
		k.answers = append(k.answers, Exited{PID: pid, Status: status})
		if status.Unknown {
			k.answers = append(k.answers, ShutdownEvidence{k.runs[0], pid, k.evidence})
		}
	}
	if len(k.processes) == 0 {
		k.answers = append(k.answers, Childless(true))
	}
}

// recipients lists the processes that a Send reaches.
func (k *kernel) recipients(send Send) []model.PID {
	return slices.DeleteFunc(k.pids(), func(pid model.PID) bool { return pid != send.To && k.processes[pid].Group != -send.To })
}

// wait moves the clock, giving the machine each Tick that it asks for.
func (k *kernel) wait(d time.Duration) {
	end := k.now.Add(d)
	for wake := k.machine.NextTickAt(); !wake.IsZero() && !wake.After(end); wake = k.machine.NextTickAt() {
		if !wake.After(k.now) {
			panic("the machine asked for a Tick that is not in the future")
		}
		k.now = wake
		k.step(Tick{})
	}
	k.now = end
}
