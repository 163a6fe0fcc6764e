package supervisord

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/conf"
	"github.com/candor-init/candor/cmd/candor/internal/dropin/supervisord/rpc"
	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// backend answers supervisorctl from the snapshot, and turns its verbs into commands to the loop.
type backend struct{ *frontend }

func (backend) PID() int { return os.Getpid() }

func (b backend) State() rpc.ServerState { return b.state() }

func (b backend) Shutdown() { b.controls.Shutdown() }

func (b backend) Processes() (list []rpc.Process) {
	for _, now := range b.controls.Status().Programs {
		if p := b.named(now.Name); p != nil {
			list = append(list, describe(p.Process, p.current(now), time.Now()))
		}
	}
	return list
}

// condition returns a process's part of the snapshot, which is empty once it has been removed.
func (b backend) condition(p *activeProcess) model.ProgramStatus {
	for _, now := range b.controls.Status().Programs {
		if now.Name == p.FullName() {
			return p.current(now)
		}
	}
	return model.ProgramStatus{}
}

func (b backend) MainLog() rpc.Log {
	if b.mainPump == nil {
		return b.mainLog.read
	}
	return readFile(b.first.file.Daemon.Log.Path)
}

func (b backend) ProcessLog(id rpc.ID, channel rpc.Channel) rpc.Log {
	switch p := b.named(id.String()); {
	case p != nil && channel == rpc.Stdout:
		return readFile(p.Stdout.Path)
	case p != nil && !p.RedirectStderr:
		return readFile(p.Stderr.Path)
	}
	return readFile("")
}

// describe gives supervisord's view, where running is a matter of startsecs and not of any check.
func describe(from conf.Process, p model.ProgramStatus, now time.Time) rpc.Process {
	view := rpc.Process{
		ID: rpc.ID{Group: from.Group, Name: from.Name}, PID: p.PID, StartedAt: p.StartedAt.Local(),
		StdoutFile: from.Stdout.Path, StderrFile: from.Stderr.Path,
	}
	if last := p.LastExit; last != nil {
		view.StoppedAt = last.EndedAt.Local()
		if p.StartedAt.IsZero() {
			view.StartedAt = last.StartedAt.Local()
		}
		view.ExitStatus = -1
		if last.Signal == "" && last.ExitCode != nil {
			view.ExitStatus = *last.ExitCode
		}
	}
	switch p.State {
	case model.Starting, model.Running:
		view.State = rpc.Starting
		if p.PID != 0 && (p.State == model.Running || now.Sub(p.StartedAt) >= from.StartTime) {
			view.State = rpc.Running
		}
	case model.Stopping:
		view.State = rpc.Stopping
	case model.Backoff:
		view.State, view.SpawnError = rpc.Backoff, spawnError(from, p.LastExit)
	case model.Exited:
		view.SpawnError = spawnError(from, p.LastExit)
		if view.SpawnError != "" {
			view.State = rpc.Fatal
		} else if p.LastExit != nil && !wasStopped(p.LastExit) {
			view.State = rpc.Exited
		}
	}
	return view
}

func wasStopped(e *model.Ending) bool {
	return e.Reason == exitcode.Stopped || e.Reason == exitcode.StopTimeout
}

// spawnError says how a run failed to reach RUNNING, in the words that scripts look for; else "".
func spawnError(from conf.Process, e *model.Ending) string {
	switch {
	case e == nil || wasStopped(e):
	case e.Reason == exitcode.SpawnFailed && *e.ExitCode == 127:
		return "can't find command '" + from.Argv[0] + "'"
	case e.Reason == exitcode.SpawnFailed:
		return strings.TrimPrefix(e.Message, "candor: ")
	case e.EndedAt.Sub(e.StartedAt) < from.StartTime:
		return "Exited too quickly (process log may have details)"
	}
	return ""
}

func (b backend) Start(id rpc.ID) (rpc.Wait, error) {
	active, asked := b.named(id.String()), time.Now()
	if active == nil {
		return nil, rpc.BadName
	}
	from := active.Process
	if err := runnable(active.program); err != nil {
		return nil, err
	}
	if err := b.controls.Resume(context.Background(), from.FullName()); err != nil {
		return nil, rpc.SpawnError // the log has the cause
	}
	return func(ctx context.Context) error {
		var outcome error
		err := poll(ctx, func() bool {
			p := b.condition(active)
			switch e := p.LastExit; {
			case e == nil || e.StartedAt.Before(asked):
				state := describe(from, p, time.Now()).State
				if state == rpc.Stopped || state == rpc.Exited || state == rpc.Fatal { // a start that someone else had begun
					outcome = rpc.AbnormalTermination
				}
				return outcome != nil || state == rpc.Running
			case wasStopped(e):
				outcome = rpc.AbnormalTermination
			case spawnError(from, e) != "":
				outcome = rpc.SpawnError
			}
			return true
		})
		return errors.Join(err, outcome)
	}, nil
}

// runnable refuses a start that cannot work, which for a main program would end the container.
func runnable(p *model.Program) error {
	command := linux.Command{Args: p.Command, Env: slices.Concat(p.Env, os.Environ()), Dir: p.Dir}
	switch cause, refused := errors.AsType[*linux.StartError](command.Foresee()); {
	case refused && cause.NotFound:
		return rpc.NoFile
	case refused && cause.Errno == syscall.EACCES:
		return rpc.NotExecutable
	}
	return nil
}

func (b backend) Stop(id rpc.ID) (rpc.Wait, error) {
	active := b.named(id.String())
	if active == nil {
		return nil, rpc.BadName
	}
	stopped := make(chan error, 1)
	go func() { stopped <- b.controls.Hold(context.Background(), id.String()) }()
	// A client that does not wait must still find it stopping.
	_ = poll(context.Background(), func() bool {
		return len(stopped) > 0 || b.condition(active).State == model.Stopping
	})
	return func(ctx context.Context) error {
		select {
		case err := <-stopped:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}, nil
}

func (b backend) Signal(id rpc.ID, sig syscall.Signal) error {
	return b.controls.Signal(context.Background(), id.String(), sig)
}

// poll waits for a condition on the snapshot, which tells no one of a change. It runs only during a call.
func poll(ctx context.Context, done func() bool) error {
	for pause := 200 * time.Microsecond; !done(); pause = min(2*pause, 25*time.Millisecond) {
		if !background.Sleep(ctx, pause, nil) {
			return ctx.Err()
		}
	}
	return nil
}
