package supervisor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// helperKind says what a helper is for, and so what becomes of the processes that it leaves behind.
type helperKind uint8

const (
	// execCheck is a health check that runs a command. It repeats, so any processes that it leaves are killed before they pile up.
	execCheck helperKind = iota
	// preStopCommand runs before a program is sent its stop signal. Any processes that it leaves run on until the program's are stopped.
	preStopCommand
)

// helper is an exec check or a pre-stop command that candor runs beside a program. The state machine, which decides why a program ended, is
// never told of a helper or its descendants, so their exits cannot be taken for the program's.
type helper struct {
	pid        int            // also the id of the helper's process group
	ownerTag   model.OwnerTag // a number that the helper's descendants inherit, which traces an orphan to it
	exitStatus chan exitcode.Status
	reaped     bool
	// killed holds the descendants that were sent SIGKILL. A descendant that has lost its ownerTag, as by running su, and is then orphaned
	// can be traced to this helper only through this map.
	killed map[model.PID]bool
}

// helpers holds the helpers that are running, or whose descendants are still being killed.
type helpers struct {
	list       []*helper
	startCount model.OwnerTag // counts the helpers, to give each an owner tag of its own
	// procReader takes snapshots of the process tree one at a time, so that a /proc that hangs blocks only one thread.
	procReader background.SerialCaller
}

// beginPreStop runs the pre-stop command in the background, and tells the state machine when the command has ended.
func (l *loop) beginPreStop(r *run) {
	ctx, cancel := context.WithCancel(r.ctx)
	r.cancelPreStop = cancel
	l.background.Go(func() {
		defer l.postEvent(machine.PreStopEnded{Run: r.id})
		l.runPreStop(ctx, r)
	})
}

// runPreStop runs the pre-stop command, and copies its output to candor's log. It runs off the loop (the one goroutine that forks, signals
// and reaps).
func (l *loop) runPreStop(ctx context.Context, r *run) {
	logLines := func(output io.Reader) {
		lines := bufio.NewReaderSize(output, 1024)
		for {
			line, _, err := lines.ReadLine()
			if err != nil {
				return
			}
			l.log.Print(model.Info, r.cfg.Name, "pre-stop: "+string(line))
		}
	}
	err := l.runHelper(ctx, preStopCommand, r.cfg, r.cfg.Stop.PreStop, logLines)
	if err != nil && ctx.Err() == nil {
		l.warnAndCount(model.PreStopErrors, r.cfg.Name, fmt.Sprintf("the pre-stop command failed, and the stop goes on without it: %v", err))
	}
}

// runHelper runs args with the program's user, directory and environment, and kills it if ctx ends first. It runs off the loop.
func (l *loop) runHelper(ctx context.Context, kind helperKind, p *model.Program, args []string, consume func(output io.Reader)) error {
	command := linux.Command{Args: args, Env: environment(p), Dir: p.Dir, User: p.User}
	if err := command.Find(); err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	if p.User != nil {
		_ = input.Chown(int(p.User.UID), -1) // Otherwise that user could not open /dev/stdout.
	}
	command.Files = [3]uintptr{null.Fd(), input.Fd(), input.Fd()}
	var h *helper
	if !l.call(func() { h, err = l.helpers.start(ctx, &command) }) {
		err = context.Canceled
	}
	_ = input.Close()
	if err != nil {
		return err
	}
	consumed := make(chan struct{})
	l.background.Go(func() {
		defer close(consumed)
		consume(output)
	})
	defer l.post(func() { l.helpers.remove(h) })
	select {
	case status := <-h.exitStatus:
		if status != (exitcode.Status{}) {
			err = errors.New("it " + describeExit(status))
		}
		if kind == execCheck && h.mayHaveDescendants() {
			l.killHelper(h)
		}
	case <-ctx.Done():
		l.killHelper(h)
		if <-h.exitStatus != (exitcode.Status{}) {
			err = errors.New("it did not finish in time, and was killed")
		}
	}
	background.WaitClosed(consumed, 50*time.Millisecond) // A process that the helper left behind may keep the pipe open.
	return err
}

// start forks a helper. It must run on the loop, so that the helper cannot be reaped before it is in the list.
func (hs *helpers) start(ctx context.Context, command *linux.Command) (*helper, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	hs.startCount++
	command.OwnerTag = model.FirstHelperTag | hs.startCount
	pid, err := command.Start()
	if err != nil {
		return nil, err
	}
	h := &helper{pid: pid, ownerTag: command.OwnerTag, exitStatus: make(chan exitcode.Status, 1), killed: map[model.PID]bool{}}
	hs.list = append(hs.list, h)
	return h, nil
}

func (hs *helpers) remove(h *helper) {
	hs.list = slices.DeleteFunc(hs.list, func(other *helper) bool { return other == h })
}

// killHelper kills a helper and all its descendants, in rounds until none is left. Each round reads the process tree before it kills: su
// and timeout put their child in another process group, so that child may be traceable to the helper only while its parent lives. It runs
// off the loop.
func (l *loop) killHelper(h *helper) {
	const maxRounds = 10 // A process that outlasts them is stuck in the kernel, and is dealt with when the program stops.
	for round := range maxRounds {
		snapshot, _ := background.CallWithTimeout(&l.helpers.procReader, time.Second, func() model.Snapshot {
			return linux.TakeSnapshot(model.SnapshotQuery{})
		})
		found := false
		l.call(func() { found = l.killHelperIn(h, snapshot.Processes) })
		if !found {
			return
		}
		time.Sleep(time.Millisecond << round)
	}
}

// killHelperIn kills a helper's process group and its processes in a snapshot, and reports whether the snapshot had any.
func (l *loop) killHelperIn(h *helper, snapshot []model.Process) bool {
	tree := h.treeIn(snapshot)
	l.kill(-h.pid, syscall.SIGKILL)
	for _, p := range tree {
		h.killed[p.PID] = true
		if p.PID == p.Group {
			l.kill(-int(p.Group), syscall.SIGKILL) // Killing the group also reaches what its leader has forked since the snapshot.
		} else {
			l.kill(int(p.PID), syscall.SIGKILL)
		}
	}
	return len(tree) > 0
}

// mayHaveDescendants reports whether an ended helper may have left a process behind. It costs much less than a snapshot.
func (h *helper) mayHaveDescendants() bool {
	groupIsEmpty := errors.Is(syscall.Kill(-h.pid, 0), syscall.ESRCH)
	return !groupIsEmpty || linux.MayHaveChildWithTag(h.ownerTag)
}

// ownsChild reports whether a child of candor is the helper itself, or an orphan that the helper has left.
func (h *helper) ownsChild(pid, group model.PID, ownerTag model.OwnerTag) bool {
	return int(pid) == h.pid || int(group) == h.pid || ownerTag == h.ownerTag || h.killed[pid] || h.killed[group]
}

// treeIn returns the helper's processes in a snapshot, which lists parents first. A process's Root is the child of candor above it.
func (h *helper) treeIn(snapshot []model.Process) (tree []model.Process) {
	roots := map[model.PID]bool{}
	for _, p := range snapshot {
		if p.PID == p.Root {
			roots[p.PID] = h.ownsChild(p.PID, p.Group, p.OwnerTag)
		}
		if roots[p.Root] {
			tree = append(tree, p)
		}
	}
	return tree
}

// claimExit reports whether a reaped child was a helper or a helper's orphan. If it was a helper, it passes the status on to runHelper.
func (hs *helpers) claimExit(change linux.ChildEvent, status exitcode.Status) bool {
	for _, h := range hs.list {
		if h.pid == change.PID && !h.reaped {
			h.reaped = true
			h.exitStatus <- status
		}
		if h.ownsChild(model.PID(change.PID), model.PID(change.Group), change.OwnerTag) {
			return true
		}
	}
	return change.OwnerTag >= model.FirstHelperTag
}

// removeFrom returns a snapshot without the processes of any helper.
func (hs *helpers) removeFrom(snapshot []model.Process) []model.Process {
	hidden := map[model.PID]bool{}
	for _, h := range hs.list {
		for _, p := range h.treeIn(snapshot) {
			hidden[p.PID] = true
		}
	}
	return slices.DeleteFunc(snapshot, func(p model.Process) bool { return hidden[p.PID] })
}
