package supervisord

import (
	"cmp"
	"context"
	"os"
	"slices"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/internal/model"
)

// activeProcess is a process of a group that has been added, whether it runs or not.
type activeProcess struct {
	conf.Process
	program  *model.Program
	addedAt  time.Time
	stdin    *os.File
	output   *processOutput
	pool     *eventPool // with listener, nil for a program
	listener *eventListener
	progress // guarded by the frontend's mutex
}

// current drops from a program's condition an ending of an earlier container, or of a namesake that was removed.
func (p *activeProcess) current(now model.ProgramStatus) model.ProgramStatus {
	if now.LastExit != nil && now.LastExit.EndedAt.Before(p.addedAt) {
		now.LastExit = nil
	}
	return now
}

// processes returns the active processes in start order.
func (f *frontend) processes() []*activeProcess {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.active)
}

func (f *frontend) named(name string) *activeProcess {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.byName[name]
}

func (f *frontend) group(name string) []*activeProcess {
	return slices.DeleteFunc(f.processes(), func(p *activeProcess) bool { return p.Group != name })
}

// activate gives the processes of a plan's group their logs and listeners, and a place in the order.
// It returns their programs, and the name of the one that follows them, if any does.
func (f *frontend) activate(plan *Plan, group string) (programs []*model.Program, next string) {
	var added []*activeProcess
	var pool *eventPool
	for i, from := range plan.file.Processes {
		if from.Group != group {
			continue
		}
		p := &activeProcess{Process: from, program: new(*plan.Config.Programs[i]), addedAt: time.Now(), stdin: f.stdin, output: f.logs.acquire(from)}
		p.program.Traits.Streams = p.streams
		if from.Listener != nil {
			if pool == nil {
				pool = f.hub.AddPool(group, *from.Listener)
			}
			p.pool, p.listener = pool, pool.AddListener(from.FullName())
		}
		added, programs = append(added, p), append(programs, p.program)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	place, _ := slices.BinarySearchFunc(f.active, added[0], func(a, b *activeProcess) int {
		return cmp.Or(cmp.Compare(a.GroupPriority, b.GroupPriority), cmp.Compare(a.Group, b.Group))
	})
	if place < len(f.active) {
		next = f.active[place].FullName()
	}
	f.active = slices.Insert(f.active, place, added...)
	for _, p := range added {
		f.byName[p.FullName()] = p
	}
	f.hub.Publish(event{Type: conf.GroupAdded, Payload: "groupname:" + group + "\n"})
	return programs, next
}

// activateAll is how supervisord begins, and begins again after a reload.
func (f *frontend) activateAll(plan *Plan) (all []*model.Program) {
	for _, group := range plan.groups() {
		programs, _ := f.activate(plan, group)
		all = append(all, programs...)
	}
	f.hub.Publish(event{Type: conf.SupervisorRunning})
	return all
}

// remove takes processes that do not run out of the supervisor, and lets go of what activate gave them.
func (f *frontend) remove(processes []*activeProcess) error {
	var names []string
	for _, p := range processes {
		names = append(names, p.FullName())
	}
	if err := f.controls.Remove(context.Background(), names); err != nil {
		return err
	}
	f.mutex.Lock()
	for _, name := range names {
		delete(f.byName, name)
	}
	f.active = slices.DeleteFunc(f.active, func(p *activeProcess) bool { return f.byName[p.FullName()] == nil })
	f.mutex.Unlock()
	for _, p := range processes {
		p.output.release()
		if p.pool != nil {
			p.pool.Remove()
		}
	}
	return nil
}

// streams opens the standard streams for one start.
func (p *activeProcess) streams() (stdin, stdout, stderr *os.File, err error) {
	stdin = p.stdin
	stdout, stderr = p.output.open()
	if p.listener != nil {
		stdin, stdout, err = p.listener.Connect()
	}
	return stdin, stdout, stderr, err
}
