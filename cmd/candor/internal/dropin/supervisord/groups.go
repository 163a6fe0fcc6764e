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

// activeProcess is a process from supervisord.conf that has been added to the supervisor (the part of candor that runs programs),
// whether it runs or not. Processes are added and removed by group. A group is a [group:x] section, or else a [program:x] or
// [eventlistener:x] section that no [group:x] lists.
type activeProcess struct {
	conf.Process
	program       *model.Program
	addedAt       time.Time
	output        *processOutput
	listener      *eventListener // Nil unless the process is an event listener.
	reportedState                // Guarded by the frontend's mutex.
}

// withoutStaleEnding clears status.LastExit if that exit happened before the process was added. Such an exit comes from the saved
// history of an earlier container, or from a removed process of the same name.
func (p *activeProcess) withoutStaleEnding(status model.ProgramStatus) model.ProgramStatus {
	if status.LastExit != nil && status.LastExit.EndedAt.Before(p.addedAt) {
		status.LastExit = nil
	}
	return status
}

// activeProcesses returns a copy of the list of active processes, in start order.
func (f *frontend) activeProcesses() []*activeProcess {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.active)
}

// findProcess returns the active process with that NAME or GROUP:NAME, or nil.
func (f *frontend) findProcess(name string) *activeProcess {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return f.byName[name]
}

func (f *frontend) activeInGroup(group string) []*activeProcess {
	return slices.DeleteFunc(f.activeProcesses(), func(p *activeProcess) bool { return p.Group != group })
}

// activate adds the processes of one group to f.active, and sets up their logs and event listeners. plan is supervisord.conf
// translated into candor's config. activate returns the programs for the caller to add to the supervisor, and the name of the
// program that follows them in start order, or "".
func (f *frontend) activate(plan *Plan, group string) (programs []*model.Program, next string) {
	var added []*activeProcess
	var pool *eventPool
	for i, from := range plan.file.Processes {
		if from.Group != group {
			continue
		}
		program := *plan.Config.Programs[i] // The copy lets a group be removed and added again from the same plan.
		p := &activeProcess{Process: from, program: &program, addedAt: time.Now(), output: newProcessOutput(&f.logFiles, from)}
		p.program.Traits.Streams = func() (stdin, stdout, stderr *os.File, err error) { return p.openStreams(f.stdin) }
		if from.Listener != nil {
			if pool == nil {
				pool = f.hub.addPool(group, *from.Listener)
			}
			p.listener = pool.addListener(from.FullName())
		}
		added, programs = append(added, p), append(programs, p.program)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	index, _ := slices.BinarySearchFunc(f.active, added[0], func(a, b *activeProcess) int {
		return cmp.Or(cmp.Compare(a.GroupPriority, b.GroupPriority), cmp.Compare(a.Group, b.Group))
	})
	if index < len(f.active) {
		next = f.active[index].FullName()
	}
	f.active = slices.Insert(f.active, index, added...)
	for _, p := range added {
		f.byName[p.FullName()] = p
	}
	f.hub.publish(event{eventType: conf.EventGroupAdded, payload: "groupname:" + group + "\n"})
	return programs, next
}

// activateAll activates every group of a plan, when candor starts and after a reload.
func (f *frontend) activateAll(plan *Plan) (all []*model.Program) {
	for _, group := range plan.groupNames() {
		programs, _ := f.activate(plan, group)
		all = append(all, programs...)
	}
	f.hub.publish(event{eventType: conf.EventSupervisorRunning})
	return all
}

// deactivate removes processes from the supervisor, and releases their logs and event listeners. It fails if any still runs.
func (f *frontend) deactivate(processes []*activeProcess) error {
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
		if p.listener != nil {
			p.listener.pool.remove()
		}
	}
	return nil
}

// openStreams opens the standard streams for one run. An event listener's stdin and stdout are pipes to candor.
func (p *activeProcess) openStreams(sharedStdin *os.File) (stdin, stdout, stderr *os.File, err error) {
	stdin = sharedStdin
	stdout, stderr = p.output.open()
	if p.listener != nil {
		stdin, stdout, err = p.listener.connect()
	}
	return stdin, stdout, stderr, err
}
