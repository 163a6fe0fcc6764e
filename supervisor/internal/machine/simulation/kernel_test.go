package simulation

import (
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// kernel is the process table.
type kernel struct {
	tasks   []*task // candor's descendants, zombies included, oldest first
	lastPID model.PID
	// reused holds the pids that candor has reaped, each of which a stranger has taken at once.
	reused []model.PID
}

// task is one process.
type task struct {
	model.Process
	parent     *task // nil for candor
	worker     *task // of a server
	run        *run
	status     exitcode.Status
	born, died time.Duration
	followed   bool // candor waits for its end, whoever its parent is
	stuck      bool // on a disk, where not even KILL ends it

	handlers    map[syscall.Signal]func()
	pending     []syscall.Signal // that came while it was stopped
	onChildExit func(child *task)
	onExit      func()

	// had lists the signals that candor has sent it, while it was the program that it is now.
	had      []syscall.Signal
	absorbed []syscall.Signal // the same, before its last exec
}

var success = exitcode.Status{}

func (t *task) alive() bool { return t != nil && !t.Zombie }

func (t *task) catch(handler func(sig syscall.Signal), signals ...syscall.Signal) {
	if t.handlers == nil {
		t.handlers = map[syscall.Signal]func(){}
	}
	for _, sig := range signals {
		t.Caught |= model.SignalSetOf(sig)
		t.handlers[sig] = func() { handler(sig) }
	}
}

func (t *task) exec(name string) {
	t.absorbed = t.had
	t.Name, t.ShellOrExecTool, t.Ignored, t.handlers, t.onChildExit, t.had = name, false, 0, nil, nil, nil
	t.Caught, t.Args = 0, []string{name}
	t.ExecID++
}

// fork makes a process. With no parent it is a command of candor's, and leads a group.
func (s *sim) fork(parent *task, r *run, name string) *task {
	s.lastPID++
	t := &task{Process: model.Process{PID: s.lastPID + 1, Group: s.lastPID + 1, Name: name, Args: []string{name}, ExecID: 2}, parent: parent, run: r, born: s.now}
	if parent != nil {
		t.Group, t.OwnerTag = parent.Group, parent.OwnerTag
	}
	s.tasks = append(s.tasks, t)
	if s.tracing && parent != nil {
		s.say("%d forks %s as %d", parent.PID, name, t.PID)
	}
	return t
}

// later has a process do something, unless it has ended by then. A stopped one does it once it is continued.
func (s *sim) later(t *task, delay time.Duration, do func()) {
	s.after(delay, func() {
		if t.Stopped && t.alive() {
			s.later(t, time.Second, do)
		} else if t.alive() {
			do()
		}
	})
}

func (s *sim) exit(t *task, status exitcode.Status) {
	if !t.alive() || t.stuck {
		return
	}
	if s.tracing {
		s.say("%s %d ends with %+v", t.Name, t.PID, status)
	}
	t.Zombie, t.Stopped, t.status, t.died = true, false, status, s.now
	for _, child := range s.tasks {
		if child.parent == t {
			child.parent = nil
		}
	}
	if parent := t.parent; parent != nil {
		s.remove(t)
		if parent.onChildExit != nil {
			s.later(parent, s.upTo(5*time.Millisecond), func() {
				if parent.onChildExit != nil {
					parent.onChildExit(t)
				}
			})
		}
	} else {
		s.answer(s.reap)
	}
	if t.onExit != nil {
		t.onExit()
	}
	if t.followed {
		s.tellOfExit(t, s.oldKernel)
	}
}

func (s *sim) remove(t *task) {
	s.tasks = slices.DeleteFunc(s.tasks, func(other *task) bool { return other == t })
}

func (s *sim) deliver(t *task, sig syscall.Signal) {
	switch {
	case !t.alive(), t.Ignored.Has(sig):
	case sig == syscall.SIGKILL:
		s.exit(t, exitcode.Status{Signal: sig})
	case sig == syscall.SIGSTOP || sig == syscall.SIGCONT:
		s.setStopped(t, sig == syscall.SIGSTOP)
	case t.Stopped:
		t.pending = append(t.pending, sig)
	case t.handlers[sig] != nil:
		t.handlers[sig]()
	default:
		s.exit(t, exitcode.Status{Signal: sig})
	}
}

func (s *sim) setStopped(t *task, stopped bool) {
	if t.Stopped == stopped {
		return
	}
	t.Stopped = stopped
	s.noticeFreeze(t)
	pending := t.pending
	t.pending = nil
	for _, sig := range pending {
		s.deliver(t, sig)
	}
}

// reached lists the processes that a signal to a pid, or to a group, goes to.
func (s *sim) reached(to model.PID) (list []*task) {
	for _, t := range s.tasks {
		if t.alive() && (t.PID == to || t.Group == -to) {
			list = append(list, t)
		}
	}
	return list
}

// snapshot reads those of the listed processes that are still there, as /proc is read: the list is older than the reading.
func (s *sim) snapshot(listed []*task, query model.SnapshotQuery) (seen model.Snapshot) {
	seen.NoProc = s.blind
	for _, t := range listed {
		root, visible := t, slices.Contains(s.tasks, t)
		for ; root.parent != nil; root = root.parent {
			visible = visible && !s.blind
		}
		info := t.Process
		info.Root, info.Age, info.Pending = root.PID, s.now-t.born+1, model.SignalSetOf(t.pending...)
		if t.parent != nil {
			info.Parent = t.parent.PID
		}
		switch {
		case !visible || slices.Contains(query.Skip, root.PID):
			continue
		case s.blind:
			info = model.Process{PID: t.PID, Group: t.Group, Root: t.PID, OwnerTag: t.OwnerTag}
		case t.Zombie, root != t && (!query.Identify || slices.Contains(query.Servers, info.Parent)):
			info.ExecID, info.ShellOrExecTool, info.Args = 0, false, nil
		}
		seen.Processes = append(seen.Processes, info)
	}
	return seen
}
