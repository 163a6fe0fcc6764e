package supervisord

import (
	"context"
	"errors"
	"io"
	"io/fs"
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

// This file and reconfigure.go implement rpc.Backend, which serves supervisorctl. f.controls is the link to the supervisor, the part of
// candor that runs the programs. Queries are answered from the supervisor's latest status, and actions become requests to it.

func (f *frontend) PID() int  { return os.Getpid() }
func (f *frontend) Shutdown() { f.controls.Shutdown() }

func (f *frontend) Processes() (list []rpc.ProcessInfo) {
	for _, status := range f.controls.Status().Programs {
		if p := f.findProcess(status.Name); p != nil {
			list = append(list, processInfo(p.Process, p.withoutStaleEnding(status)))
		}
	}
	return list
}

// statusOf returns a process's current status, which is empty once the process has been removed.
func (f *frontend) statusOf(p *activeProcess) model.ProgramStatus {
	for _, status := range f.controls.Status().Programs {
		if status.Name == p.FullName() {
			return p.withoutStaleEnding(status)
		}
	}
	return model.ProgramStatus{}
}

func (f *frontend) ActivityLog() rpc.LogReader {
	if f.activityPump == nil {
		return f.activityLog.read
	}
	return fileReader(f.initialPlan.file.Daemon.Log.Path)
}

func (f *frontend) ProcessLog(id conf.ProcessID, channel rpc.Channel) rpc.LogReader {
	switch p := f.findProcess(id.FullName()); {
	case p != nil && channel == rpc.Stdout:
		return fileReader(p.Stdout.Path)
	case p != nil && !p.RedirectStderr:
		return fileReader(p.Stderr.Path)
	}
	return fileReader("")
}

// processInfo translates a program's status for supervisorctl. As in supervisord, a process is
// RUNNING once it has been up for startsecs (MinUptime), even if candor's ready check has yet to pass.
func processInfo(process conf.Process, status model.ProgramStatus) rpc.ProcessInfo {
	info := rpc.ProcessInfo{
		ProcessID: process.ProcessID, PID: status.PID, StartedAt: status.StartedAt.Local(),
		StdoutFile: process.Stdout.Path, StderrFile: process.Stderr.Path,
	}
	if last := status.LastExit; last != nil {
		info.StoppedAt = last.EndedAt.Local()
		if status.StartedAt.IsZero() {
			info.StartedAt = last.StartedAt.Local()
		}
		info.ExitStatus = -1
		if last.Signal == "" && last.ExitCode != nil {
			info.ExitStatus = *last.ExitCode
		}
	}
	switch status.State {
	case model.Starting, model.Running:
		info.State = rpc.Starting
		if status.PID != 0 && (status.State == model.Running || time.Since(status.StartedAt) >= process.MinUptime) {
			info.State = rpc.Running
		}
	case model.Stopping:
		info.State = rpc.Stopping
	case model.Backoff:
		info.State, info.SpawnError = rpc.Backoff, spawnError(process, status.LastExit)
	case model.Exited:
		info.SpawnError = spawnError(process, status.LastExit)
		if info.SpawnError != "" {
			info.State = rpc.Fatal
		} else if status.LastExit != nil && !wasStopped(status.LastExit) {
			info.State = rpc.Exited
		}
	}
	return info
}

func wasStopped(e *model.Ending) bool {
	return e.Reason == exitcode.Stopped || e.Reason == exitcode.StopTimeout
}

// spawnError returns supervisord's exact error text, which scripts match, if the run that e describes could not be spawned or
// exited by itself within startsecs. Otherwise it returns "".
func spawnError(process conf.Process, e *model.Ending) string {
	switch {
	case e == nil || wasStopped(e):
	case e.Reason == exitcode.SpawnFailed && *e.ExitCode == 127:
		return "can't find command '" + process.Argv[0] + "'"
	case e.Reason == exitcode.SpawnFailed:
		return strings.TrimPrefix(e.Message, "candor: ")
	case e.EndedAt.Sub(e.StartedAt) < process.MinUptime:
		return "Exited too quickly (process log may have details)"
	}
	return ""
}

func (f *frontend) StartProcess(id conf.ProcessID) (rpc.Wait, error) {
	p, requestedAt := f.findProcess(id.FullName()), time.Now()
	if p == nil {
		return nil, rpc.BadName
	}
	if err := checkExecutable(p.program); err != nil {
		return nil, err
	}
	if err := f.controls.Resume(context.Background(), p.FullName()); err != nil {
		return nil, rpc.SpawnError // The supervisor has logged the cause.
	}
	return func(ctx context.Context) error {
		var outcome error
		err := poll(ctx, func() (done bool) {
			done, outcome = startOutcome(p.Process, f.statusOf(p), requestedAt)
			return done
		})
		return errors.Join(err, outcome)
	}, nil
}

// startOutcome reports whether the start that was requested at requestedAt is over. If it failed, err is an rpc.FaultCode.
func startOutcome(process conf.Process, status model.ProgramStatus, requestedAt time.Time) (done bool, err error) {
	switch e := status.LastExit; {
	case e == nil || e.StartedAt.Before(requestedAt):
		state := processInfo(process, status).State
		if state == rpc.Stopped || state == rpc.Exited || state == rpc.Fatal {
			// The process was already starting when the request came, and that earlier run has since ended.
			return true, rpc.AbnormalTermination
		}
		return state == rpc.Running, nil
	case wasStopped(e):
		return true, rpc.AbnormalTermination
	case spawnError(process, e) != "":
		return true, rpc.SpawnError
	}
	return true, nil
}

// checkExecutable refuses a command that is missing or not executable, before any attempt to start it. For a main program (one
// whose end ends the container), a failed `supervisorctl start` would otherwise end the container.
func checkExecutable(p *model.Program) error {
	command := linux.Command{Args: p.Command, Env: slices.Concat(p.Env, os.Environ()), Dir: p.Dir}
	switch cause, refused := errors.AsType[*linux.StartError](command.Validate()); {
	case refused && cause.NotFound:
		return rpc.NoFile
	case refused && cause.Errno == syscall.EACCES:
		return rpc.NotExecutable
	}
	return nil
}

func (f *frontend) StopProcess(id conf.ProcessID) (rpc.Wait, error) {
	p := f.findProcess(id.FullName())
	if p == nil {
		return nil, rpc.BadName
	}
	stopped := make(chan error, 1)
	go func() { stopped <- f.controls.Hold(context.Background(), id.FullName()) }()
	// Wait until the stop has begun, so that the process shows as STOPPING or STOPPED even to a client that asked not to wait, for
	// which the function returned below is never called.
	_ = poll(context.Background(), func() bool {
		return len(stopped) > 0 || f.statusOf(p).State == model.Stopping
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

func (f *frontend) SignalProcess(id conf.ProcessID, sig syscall.Signal) error {
	return f.controls.Signal(context.Background(), id.FullName(), sig)
}

// poll calls done at growing intervals until it returns true or ctx ends. The supervisor gives no notice when its status changes.
func poll(ctx context.Context, done func() bool) error {
	for delay := 200 * time.Microsecond; !done(); delay = min(2*delay, 25*time.Millisecond) {
		if !background.Sleep(ctx, delay, nil) {
			return ctx.Err()
		}
	}
	return nil
}

// fileReader returns a reader for the log file at path. An empty path, for output that goes to no file, gives NoFile.
func fileReader(path string) rpc.LogReader {
	return func(offset int64, limit int) (rpc.Excerpt, error) {
		info, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) {
			return rpc.Excerpt{}, rpc.NoFile
		}
		if err != nil || !info.Mode().IsRegular() { // Reading a pipe would take the output from its real reader.
			return rpc.Excerpt{}, rpc.Failed
		}
		file, err := os.Open(path)
		if err != nil {
			return rpc.Excerpt{}, err
		}
		defer file.Close()
		if offset < 0 {
			offset = max(0, info.Size()+offset)
		}
		data, err := io.ReadAll(io.NewSectionReader(file, offset, max(0, min(int64(limit), info.Size()-offset))))
		return rpc.Excerpt{Data: data, Next: offset + int64(len(data)), Size: info.Size(), Inode: info.Sys().(*syscall.Stat_t).Ino}, err
	}
}
