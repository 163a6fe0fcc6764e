package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/process"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/volume"
)

// program is what the loop keeps about a program beside the machine's state.
type program struct {
	cfg           *model.Program
	pid, database int // of the command and from the pid file, while they live; for the lifeboat
	guard         *volume.Guard
	run           *run
}

// run is the background work for one start.
type run struct {
	id        lifecycle.RunID
	cfg       *model.Program
	guard     *volume.Guard
	ctx       context.Context
	release   context.CancelFunc
	endChecks context.CancelFunc
	killHook  context.CancelFunc
	ready     chan struct{} // closed when it first is

	// Set off the loop before Prepared, and only read after it.
	command proc.Command
	outputs [2]*os.File
	pidFile *proc.PIDFile
	notify  *notifySocket
}

func (l *loop) prepare(id lifecycle.RunID) {
	p := l.programs[id.Program]
	if p.guard == nil && p.cfg.Data.Dir != "" {
		p.guard = volume.New(p.cfg.Data, func(text string) { l.trouble(status.VolumeErrors, p.cfg.Name, text) })
	}
	r := &run{id: id, cfg: p.cfg, guard: p.guard, ready: make(chan struct{})}
	r.ctx, r.release = context.WithCancel(context.Background())
	p.run = r
	remembered := l.ledger.state.DataDirs[p.cfg.Data.Dir]
	l.background(func() {
		var answer lifecycle.Event = lifecycle.Refused{Run: id, Reason: exitcode.SpawnFailed, Code: 126, Detail: "candor had an internal error; see its log"}
		defer l.post(func() {
			l.receivePending() // a stop that came before the start means that there is none
			l.dispatch(answer)
		})
		l.awaitHoldFile(r)
		if err := l.admit(r, remembered); err != nil {
			answer = lifecycle.Refused{Run: id, Reason: exitcode.DataDir, Detail: err.Error()}
		} else if err := l.makeCommand(r); err != nil {
			answer = r.spawnFailed(err)
		} else {
			answer = lifecycle.Prepared{Run: id}
		}
	})
}

func (l *loop) receivePending() {
	for range len(l.board.Signals) {
		select {
		case sig := <-l.signals:
			l.receive(sig)
		default:
			return
		}
	}
}

func (l *loop) awaitHoldFile(r *run) {
	path := r.cfg.Path(r.cfg.HoldFile)
	exists := func() bool {
		_, err := os.Lstat(path)
		return err == nil
	}
	if path == "" || !exists() {
		return
	}
	l.send(lifecycle.Blocked{Run: r.id, Held: true, Detail: "the hold file " + path + " exists; remove it to start"})
	for exists() && sleep(r.ctx, 250*time.Millisecond, nil) {
	}
	l.send(lifecycle.Blocked{Run: r.id})
}

// sleep waits for the delay or until early is closed, and reports whether ctx is still alive.
func sleep(ctx context.Context, delay time.Duration, early <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-early:
	case <-time.After(delay):
	}
	return ctx.Err() == nil
}

func (l *loop) makeCommand(r *run) (err error) {
	p := r.cfg
	r.command = proc.Command{
		Args: p.Command, Env: environment(p), Dir: p.Dir, User: p.User, Umask: p.Compat.Umask, Files: [3]uintptr{0, 1, 2}, NewSession: p.Compat.NewSession,
	}
	if err := r.command.Find(); err != nil {
		return err
	}
	if p.Compat.Output != nil {
		if r.outputs[0], r.outputs[1], err = p.Compat.Output(); err != nil {
			return err
		}
		r.command.Files[1], r.command.Files[2] = r.outputs[0].Fd(), r.outputs[1].Fd()
	}
	if p.User != nil {
		proc.ShareStdio(p.User)
	}
	if p.PIDFile != "" {
		r.pidFile = proc.OpenPIDFile(p.Path(p.PIDFile))
	}
	if slices.ContainsFunc(p.Checks, func(c model.Check) bool { return c.Kind == model.NotifyCheck }) {
		if r.notify, err = listenForNotify(r); err != nil {
			return fmt.Errorf("cannot open a socket for the notify check (%w); use another kind of check", err)
		}
		r.command.Env = setVariables(r.command.Env, "NOTIFY_SOCKET="+r.notify.address)
	}
	dirs := proc.PostgresDirs(p.Command, r.command.Env)
	if p.Data.Dir != "" {
		dirs = append(dirs, p.Data.Dir)
	}
	for _, dir := range dirs {
		if variable := proc.ExcuseStalePID(p.Path(dir)); variable != "" {
			r.command.Env = setVariables(r.command.Env, variable)
			break
		}
	}
	return nil
}

func environment(p *model.Program) []string {
	env := os.Environ()
	if p.User != nil && p.User.Home != "" {
		env = setVariables(env, "HOME="+p.User.Home)
	}
	return setVariables(env, p.Env...)
}

func setVariables(env []string, variables ...string) []string {
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), variable)
	}
	return env
}

func (r *run) spawnFailed(err error) lifecycle.Refused {
	refused := lifecycle.Refused{Run: r.id, Reason: exitcode.SpawnFailed, Code: 126, Detail: err.Error()}
	if cause, ok := errors.AsType[*proc.StartError](err); ok && r.cfg.Compat.SpawnCode != nil {
		refused.Code = r.cfg.Compat.SpawnCode(cause.Errno)
	} else if ok && cause.NotFound {
		refused.Code = 127
	}
	return refused
}

func (l *loop) spawn(id lifecycle.RunID) {
	p := l.programs[id.Program]
	r := p.run
	if len(l.programs) == 1 && l.cfg.Frontend == nil {
		r.command.Terminal = l.terminal
	}
	pid, err := r.command.Start()
	if err != nil {
		l.answers = append(l.answers, r.spawnFailed(err))
		return
	}
	p.pid, l.childless = pid, false
	l.answers = append(l.answers, lifecycle.Spawned{Run: id, PID: process.PID(pid)})
	l.background(l.settle)
	l.startChecks(r)
	if r.pidFile != nil {
		l.background(func() { l.followPIDFile(r) })
	}
}

func (l *loop) followPIDFile(r *run) {
	for r.ctx.Err() == nil {
		found := r.pidFile.Await(r.ctx)
		if found == 0 {
			return
		}
		pid := process.PID(found)
		group, _ := syscall.Getpgid(found)
		l.post(func() {
			l.programs[r.id.Program].database = found
			l.dispatch(lifecycle.ServerFound{Run: r.id, PID: pid, Group: process.PID(group)})
		})
		ended := proc.Follow(r.ctx, found, func(frozen bool) { l.send(lifecycle.Frozen{PID: pid, Frozen: frozen}) })
		l.post(func() {
			if p := l.programs[r.id.Program]; p.database == found {
				p.database = 0
			}
			l.reap() // if it was candor's own child, that gives the true status
			if r.ctx.Err() == nil && l.machine.Supervises(pid) {
				l.exited(lifecycle.Exited{PID: pid, Status: ended})
			}
		})
	}
}
