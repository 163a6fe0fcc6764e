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
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/signals"
)

// helper is a child of candor's own: an exec check or a pre-stop command. The machine never hears of it.
type helper struct {
	ended  chan exitcode.Status
	reaped bool
	killed bool
}

// runHelper runs a command as the program would be run, and returns once it has ended. It runs off the loop.
func (l *loop) runHelper(ctx context.Context, p *model.Program, args []string, consume func(output io.Reader)) error {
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
	h, pid, started := &helper{ended: make(chan exitcode.Status, 1)}, 0, make(chan error, 1)
	if !l.post(func() {
		err := ctx.Err()
		if err == nil {
			pid, err = command.Start()
		}
		if err == nil {
			l.helpers[pid] = h
		}
		started <- err
	}) {
		started <- context.Canceled
	}
	err = <-started
	_ = input.Close()
	if err != nil {
		return err
	}
	consumed := make(chan struct{})
	l.background(func() {
		defer close(consumed)
		consume(output)
	})
	defer context.AfterFunc(ctx, func() { l.post(func() { l.killHelper(pid, h) }) })()
	ended := <-h.ended
	await(consumed, 50*time.Millisecond) // something that it left behind may hold the pipe
	return helperError(ctx, ended)
}

func helperError(ctx context.Context, ended exitcode.Status) error {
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

func (l *loop) killHelper(pid int, h *helper) {
	if !h.reaped {
		h.killed = true
		l.kill(-pid, syscall.SIGKILL)
	}
}

// helperEnded takes the end of a helper, or of what was killed with one, which is no failure of the program's.
func (l *loop) helperEnded(change proc.Change, ended exitcode.Status) bool {
	leader := change.PID
	if l.helpers[leader] == nil {
		leader = change.Group
	}
	h := l.helpers[leader]
	if h == nil {
		return false
	}
	if leader == change.PID && !h.reaped {
		h.reaped = true
		h.ended <- ended
	}
	if h.reaped && (!h.killed || syscall.Kill(-leader, 0) != nil) {
		delete(l.helpers, leader)
	}
	return true
}

func (l *loop) withoutHelpers(survey lifecycle.Surveyed) lifecycle.Surveyed {
	survey.Processes = slices.DeleteFunc(survey.Processes, func(p process.Info) bool {
		return l.helpers[int(p.Root)] != nil || l.helpers[int(p.Group)] != nil
	})
	return survey
}

func (l *loop) runHook(id lifecycle.RunID) {
	r := l.programs[id.Program].run
	var ctx context.Context
	ctx, r.killHook = context.WithCancel(r.ctx)
	l.background(func() {
		defer l.send(lifecycle.HookDone{Run: id})
		err := l.runHelper(ctx, r.cfg, r.cfg.Stop.Hook, func(output io.Reader) {
			for lines := bufio.NewReaderSize(output, 1024); ; {
				line, _, err := lines.ReadLine()
				if err != nil {
					return
				}
				l.log.Print(model.Info, r.cfg.Name, "pre-stop: "+string(line))
			}
		})
		if err != nil && ctx.Err() == nil {
			l.trouble(status.HookErrors, r.cfg.Name, fmt.Sprintf("the pre-stop command failed, and the stop goes on without it: %v", err))
		}
	})
}
