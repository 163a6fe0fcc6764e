package supervisor

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
	"github.com/candor-init/candor/supervisor/internal/machine"
)

// These are a shell's exit codes for a command that it cannot start.
const (
	codeCannotExecute = 126
	codeNotFound      = 127
)

// makeCommand locates the executable for a run (one start of a program), and opens the files and sockets that the program will need. It may
// hang on a volume, so it must not run on the supervisor's event loop.
func (r *run) makeCommand() (err error) {
	p := r.cfg
	r.command = linux.Command{
		Args: p.Command, Env: environment(p), Dir: p.Dir, User: p.User,
		Umask: p.Traits.Umask, Files: [3]uintptr{0, 1, 2}, NewSession: p.Traits.NewSession,
	}
	if err := r.command.Find(); err != nil {
		return err
	}
	if p.Traits.Streams != nil {
		r.streams[0], r.streams[1], r.streams[2], err = p.Traits.Streams()
		if err != nil {
			return err
		}
		r.command.Files = [3]uintptr{r.streams[0].Fd(), r.streams[1].Fd(), r.streams[2].Fd()}
	}
	if p.User != nil {
		linux.ChownStdio(p.User)
	}
	if p.PIDFile != "" {
		r.pidFile = linux.NewPIDFile(p.Path(p.PIDFile))
	}
	if slices.ContainsFunc(p.Checks, func(c model.Check) bool { return c.Kind == model.NotifyCheck }) {
		r.notify, err = check.ListenForNotify(r.ctx, fmt.Sprintf("%d/%d", r.id.Program, r.id.Serial))
		if err != nil {
			return fmt.Errorf("cannot open a socket for the notify check (%w); use another kind of check", err)
		}
		r.command.Env = setVariables(r.command.Env, "NOTIFY_SOCKET="+r.notify.Address)
	}
	// A server refuses to start if the pid in its old lock file is alive, and in a new container that pid may be an unrelated thread's.
	// PG_GRANDPARENT_PID tells Postgres to disregard the pid. For MySQL, candor forks until the kernel's pid counter has passed the pid, so
	// that none of the program's threads gets it.
	for _, lock := range database.PostgresLocks(p.Command, r.command.Env, p.Data.Dir) {
		if pid := linux.StalePID(p.Path(lock.Path)); pid != 0 {
			r.command.Env = setVariables(r.command.Env, lock.OverrideVariable(pid))
			break
		}
	}
	linux.KeepPIDsFromProgram(linux.ReadPIDFiles(database.MySQLSocketLocks(p.Preset, p.Command, r.command.Env, p.Dir, linux.ReadGlob)))
	return nil
}

// environment returns candor's own environment, with a program's additions.
func environment(p *model.Program) []string {
	env := os.Environ()
	if p.User != nil && p.User.Home != "" {
		env = setVariables(env, "HOME="+p.User.Home)
	}
	return setVariables(env, p.Env...)
}

// setVariables adds NAME=VALUE entries to env, in place of any with the same names.
func setVariables(env []string, variables ...string) []string {
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		env = append(slices.DeleteFunc(env, func(old string) bool { return strings.HasPrefix(old, name+"=") }), variable)
	}
	return env
}

// spawn starts the process that makeCommand has prepared for p, and then p's health checks.
func (l *loop) spawn(p *program) {
	r := p.run
	switch {
	case l.cfg.Frontend != nil:
		// candor is standing in for supervisord, which does not stop a daemon that a program leaves behind. So set no OwnerTag (see below),
		// by which candor would find such a daemon and stop it.
	case l.programs.only() != nil:
		r.command.Terminal = l.terminal
	default:
		r.command.OwnerTag = r.id.OwnerTag() // Descendants inherit this owner tag, which traces an orphan to its program.
	}
	l.startRelays(r)
	pid, err := r.command.Start()
	r.output.closeWriteEnds()
	if err != nil {
		l.pendingEvents = append(l.pendingEvents, r.spawnFailed(err))
		return
	}
	p.commandPID, r.commandPID, l.childless = pid, model.PID(pid), false
	spawned := machine.Spawned{Run: r.id, PID: r.commandPID, EmptyDir: r.startupWatch.emptyDir, NamesClient: r.evidence.namesClient}
	l.pendingEvents = append(l.pendingEvents, spawned)
	if l.cfg.ShrinkRuntime {
		l.background.Go(func() { l.shrinkHeapOnce.Do(linux.ShrinkHeap) })
	}
	l.startChecks(r)
	l.pollForKnownServer(r)
}

// spawnFailed returns the event for a command that could not be started.
func (r *run) spawnFailed(err error) machine.StartRefused {
	code := spawnErrorCode(err)
	if cause, ok := errors.AsType[*linux.StartError](err); ok && r.cfg.Traits.SpawnCode != nil {
		code = r.cfg.Traits.SpawnCode(cause.Errno)
	}
	return machine.StartRefused{Run: r.id, Reason: exitcode.SpawnFailed, Code: code, Detail: err.Error()}
}

func spawnErrorCode(err error) int {
	if isNotFound(err) {
		return codeNotFound
	}
	return codeCannotExecute
}

func isNotFound(err error) bool {
	cause, ok := errors.AsType[*linux.StartError](err)
	return ok && cause.NotFound
}
