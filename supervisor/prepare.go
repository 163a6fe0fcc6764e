package supervisor

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/checker"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/proc"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/volume"
)

// prepare begins a run. All that may hang before a start is done in the background.
func (l *loop) prepare(id lifecycle.RunID) {
	p := l.programs.of(id)
	if p.guard == nil && p.cfg.Data.Dir != "" {
		p.guard = volume.New(p.cfg.Data, func(text string) { l.trouble(status.VolumeErrors, p.cfg.Name, text) })
	}
	r := &run{id: id, cfg: p.cfg, guard: p.guard, ready: make(chan struct{})}
	r.ctx, r.release = context.WithCancel(context.Background())
	r.witness = l.newWitness(p)
	p.run = r
	l.background.Go(func() {
		// The machine gets an answer even if the work panics.
		result := prepared{lifecycle.Refused{Run: id, Reason: exitcode.SpawnFailed, Code: 126, Detail: "candor had an internal error; see its log"}}
		defer func() { l.post(result) }()
		result.answer = l.getReady(r)
	})
}

// getReady returns Prepared or Refused. It runs off the loop.
func (l *loop) getReady(r *run) lifecycle.Event {
	l.awaitHoldFile(r)
	if err := l.admit(r); err != nil {
		return lifecycle.Refused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	if err := r.makeCommand(); err != nil {
		return r.spawnFailed(err)
	}
	if err := l.admitSetup(r); err != nil {
		return lifecycle.Refused{Run: r.id, Reason: exitcode.DataDir, Detail: err.Error()}
	}
	r.search = l.newSearch(r)
	r.watched = l.streamsToWatch(r)
	r.witness.markLog()
	return lifecycle.Prepared{Run: r.id}
}

// prepared is the outcome of getReady.
type prepared struct{ answer lifecycle.Event }

func (m prepared) deliverTo(l *loop) {
	l.receivePending() // a stop that came before the start means that there is none
	l.dispatch(m.answer)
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
	for exists() && background.Sleep(r.ctx, 250*time.Millisecond, nil) {
	}
	l.send(lifecycle.Blocked{Run: r.id})
}

// makeCommand finds the command, and opens what it will need.
func (r *run) makeCommand() (err error) {
	p := r.cfg
	r.command = proc.Command{
		Args: p.Command, Env: environment(p), Dir: p.Dir, User: p.User, Umask: p.Compat.Umask, Files: [3]uintptr{0, 1, 2}, NewSession: p.Compat.NewSession,
	}
	if err := r.command.Find(); err != nil {
		return err
	}
	if p.Compat.Streams != nil {
		r.streams[0], r.streams[1], r.streams[2], err = p.Compat.Streams()
		if err != nil {
			return err
		}
		r.command.Files = [3]uintptr{r.streams[0].Fd(), r.streams[1].Fd(), r.streams[2].Fd()}
	}
	if p.User != nil {
		proc.ShareStdio(p.User)
	}
	if p.PIDFile != "" {
		r.pidFile = proc.OpenPIDFile(p.Path(p.PIDFile))
	}
	if slices.ContainsFunc(p.Checks, func(c model.Check) bool { return c.Kind == model.NotifyCheck }) {
		r.notify, err = checker.ListenForNotify(r.ctx, fmt.Sprintf("%d/%d", r.id.Program, r.id.Serial))
		if err != nil {
			return fmt.Errorf("cannot open a socket for the notify check (%w); use another kind of check", err)
		}
		r.command.Env = setVariables(r.command.Env, "NOTIFY_SOCKET="+r.notify.Address)
	}
	for _, lock := range database.Locks(p.Command, r.command.Env, p.Data.Dir) {
		if pid := proc.StalePID(p.Path(lock.Path)); pid != 0 {
			r.command.Env = setVariables(r.command.Env, lock.Disregard(pid))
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
