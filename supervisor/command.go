package supervisor

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/supervisor/internal/check"
)

// makeCommand finds the command, and opens what it will need.
func (r *run) makeCommand() (err error) {
	p := r.cfg
	r.command = linux.Command{
		Args: p.Command, Env: environment(p), Dir: p.Dir, User: p.User, Umask: p.Traits.Umask, Files: [3]uintptr{0, 1, 2}, NewSession: p.Traits.NewSession,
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
		linux.ShareStdio(p.User)
	}
	if p.PIDFile != "" {
		r.pidFile = linux.OpenPIDFile(p.Path(p.PIDFile))
	}
	if slices.ContainsFunc(p.Checks, func(c model.Check) bool { return c.Kind == model.NotifyCheck }) {
		r.notify, err = check.ListenForNotify(r.ctx, fmt.Sprintf("%d/%d", r.id.Program, r.id.Serial))
		if err != nil {
			return fmt.Errorf("cannot open a socket for the notify check (%w); use another kind of check", err)
		}
		r.command.Env = setVariables(r.command.Env, "NOTIFY_SOCKET="+r.notify.Address)
	}
	for _, lock := range database.Locks(p.Command, r.command.Env, p.Data.Dir) {
		if pid := linux.StalePID(p.Path(lock.Path)); pid != 0 {
			r.command.Env = setVariables(r.command.Env, lock.Disregard(pid))
			break
		}
	}
	linux.KeepFromProgram(linux.PIDsIn(database.SocketLocks(p.Preset, p.Command, r.command.Env, p.Dir, linux.ReadFiles)))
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
