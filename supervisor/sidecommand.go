package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/signals"
)

// sideCommand is a child that candor runs beside a program: an exec check or a
// pre-stop command. The machine never hears of it, so it can never be blamed for an ending.
type sideCommand struct {
	pid    int
	ended  chan exitcode.Status
	reaped bool
	killed bool
}

// sideCommands holds them by pid, which is also their process group.
type sideCommands map[int]*sideCommand

// runSideCommand runs a command as the program would be run, and returns once it has ended. It runs off the loop.
func (l *loop) runSideCommand(ctx context.Context, p *model.Program, args []string, consume func(output io.Reader)) error {
	command := proc.Command{Args: args, Env: environment(p), Dir: p.Dir, User: p.User}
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
	side, started := &sideCommand{ended: make(chan exitcode.Status, 1)}, make(chan error, 1)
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
	callOffKill := context.AfterFunc(ctx, func() { l.post(killSideCommand{side}) })
	defer callOffKill()
	ended := <-side.ended
	background.Await(consumed, 50*time.Millisecond) // something that it left behind may hold the pipe
	return sideCommandError(ctx, ended)
}

func sideCommandError(ctx context.Context, ended exitcode.Status) error {
	switch {
	case ended == exitcode.Status{}:
		return nil
	case ctx.Err() != nil:
		return errors.New("it did not finish in time, and was killed")
	case ended.Signal != 0:
		return errors.New("it was killed by SIG" + signals.Name(ended.Signal))
	}
	return fmt.Errorf("it exited with code %d", ended.Code)
}

// startSideCommand has the loop do the fork, so that no exit is seen before its start.
type startSideCommand struct {
	ctx     context.Context
	command *proc.Command
	side    *sideCommand
	started chan<- error
}

func (m startSideCommand) deliverTo(l *loop) {
	err := m.ctx.Err()
	if err == nil {
		m.side.pid, err = m.command.Start()
	}
	if err == nil {
		l.sideCommands[m.side.pid] = m.side
	}
	m.started <- err
}

// killSideCommand ends one that has run out of time, with its process group.
type killSideCommand struct{ side *sideCommand }

func (m killSideCommand) deliverTo(l *loop) {
	if !m.side.reaped {
		m.side.killed = true
		l.kill(-m.side.pid, syscall.SIGKILL)
	}
}

// takeEnd reports whether a change is the end of a side command, or of what was killed with one.
func (all sideCommands) takeEnd(change proc.Change, ended exitcode.Status) bool {
	side := cmp.Or(all[change.PID], all[change.Group])
	if side == nil {
		return false
	}
	if side.pid == change.PID && !side.reaped {
		side.reaped = true
		side.ended <- ended
	}
	if side.reaped && (!side.killed || syscall.Kill(-side.pid, 0) != nil) {
		delete(all, side.pid)
	}
	return true
}

// owns reports whether a process is a side command, or one of its descendants.
func (all sideCommands) owns(p process.Info) bool {
	return all[int(p.Root)] != nil || all[int(p.Group)] != nil
}
