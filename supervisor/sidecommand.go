package supervisor

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// sideKind says what a side command is for, and so what becomes of the processes that it leaves.
type sideKind uint8

const (
	// execCheck runs again and again, so what it leaves is killed.
	execCheck sideKind = iota
	// preStopCommand may leave something that is still at work, which is stopped like any leftover.
	preStopCommand
)

// sideCommand is a child that candor runs beside a program. The machine
// never hears of it or of its descendants, so none can be blamed for an ending.
type sideCommand struct {
	pid    int // also its process group
	mark   model.Mark
	ended  chan exitcode.Status
	reaped bool
	// killed holds the descendants that were sent KILL. Those that have lost the mark are known by this alone.
	killed map[model.PID]bool
}

// sideCommands holds those that run, or whose descendants are still being killed.
type sideCommands struct {
	list    []*sideCommand
	started model.Mark // counts them, to make their marks
	// surveyor looks for their descendants, so that a /proc that hangs costs one thread.
	surveyor background.Patient
}

// runSideCommand runs a command as the program would be run, and returns once it has ended. It runs off the loop.
func (l *loop) runSideCommand(ctx context.Context, kind sideKind, p *model.Program, args []string, consume func(output io.Reader)) error {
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
		_ = input.Chown(int(p.User.UID), -1) // so that /dev/stdout opens
	}
	command.Files = [3]uintptr{null.Fd(), input.Fd(), input.Fd()}
	side, started := &sideCommand{ended: make(chan exitcode.Status, 1), killed: map[model.PID]bool{}}, make(chan error, 1)
	if !l.post(startSideCommand{ctx, &command, side, started}) {
		started <- context.Canceled
	}
	err = <-started
	_ = input.Close()
	if err != nil {
		return err
	}
	consumed := make(chan struct{})
	l.background.Go(func() {
		defer close(consumed)
		consume(output)
	})
	defer l.post(sideCommandOver{side})
	select {
	case ended := <-side.ended:
		if ended != (exitcode.Status{}) {
			err = errors.New("it " + howItEnded(ended))
		}
		if kind == execCheck && (!errors.Is(syscall.Kill(-side.pid, 0), syscall.ESRCH) || linux.MayHaveChildMarked(side.mark)) {
			l.killTree(side)
		}
	case <-ctx.Done():
		l.killTree(side)
		if <-side.ended != (exitcode.Status{}) {
			err = errors.New("it did not finish in time, and was killed")
		}
	}
	background.Await(consumed, 50*time.Millisecond) // something that it left behind may hold the pipe
	return err
}

// startSideCommand has the loop do the fork, so that no exit is seen before its start.
type startSideCommand struct {
	ctx     context.Context
	command *linux.Command
	side    *sideCommand
	started chan<- error
}

func (m startSideCommand) deliverTo(l *loop) {
	err := m.ctx.Err()
	if err == nil {
		l.sideCommands.started++
		m.side.mark = model.FirstHelperMark | l.sideCommands.started
		m.command.Mark = m.side.mark
		m.side.pid, err = m.command.Start()
	}
	if err == nil {
		l.sideCommands.list = append(l.sideCommands.list, m.side)
	}
	m.started <- err
}

// sideCommandOver says that nothing more will be done about one.
type sideCommandOver struct{ side *sideCommand }

func (m sideCommandOver) deliverTo(l *loop) {
	l.sideCommands.list = slices.DeleteFunc(l.sideCommands.list, func(side *sideCommand) bool { return side == m.side })
}

// isRoot reports whether a child of candor is the side command, or an orphan that it has left.
func (side *sideCommand) isRoot(pid, group model.PID, mark model.Mark) bool {
	return int(pid) == side.pid || int(group) == side.pid || mark == side.mark || side.killed[pid] || side.killed[group]
}

// treeIn returns the side command's processes.
func (side *sideCommand) treeIn(seen []model.Process) (tree []model.Process) {
	roots := map[model.PID]bool{}
	for _, p := range seen {
		if p.PID == p.Root {
			roots[p.PID] = side.isRoot(p.PID, p.Group, p.Mark)
		}
		if roots[p.Root] {
			tree = append(tree, p)
		}
	}
	return tree
}

// takeEnd reports whether a change is the end of a side command, or of something that one has left.
func (all *sideCommands) takeEnd(change linux.Change, ended exitcode.Status) bool {
	for _, side := range all.list {
		if side.pid == change.PID && !side.reaped {
			side.reaped = true
			side.ended <- ended
		}
		if side.isRoot(model.PID(change.PID), model.PID(change.Group), change.Mark) {
			return true
		}
	}
	return change.Mark >= model.FirstHelperMark
}

// hideIn takes their processes out of a survey.
func (all *sideCommands) hideIn(seen []model.Process) []model.Process {
	hidden := map[model.PID]bool{}
	for _, side := range all.list {
		for _, p := range side.treeIn(seen) {
			hidden[p.PID] = true
		}
	}
	return slices.DeleteFunc(seen, func(p model.Process) bool { return hidden[p.PID] })
}
