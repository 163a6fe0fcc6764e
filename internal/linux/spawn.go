package linux

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

// Command describes a process to start. The process will lead a new process group.
type Command struct {
	Args     []string
	Env      []string
	Dir      string
	User     *model.User
	Umask    *int
	Files    [3]uintptr     // the descriptors that become its stdin, stdout and stderr
	OwnerTag model.OwnerTag // a number that its descendants inherit, so that an orphan can be traced to this command

	NewSession bool
	Terminal   *Terminal // if not nil, the process becomes this terminal's foreground group

	path string // the executable, as located by the method Find
}

// Start forks and execs the command, whose executable [Command.Find] must have located. Only the goroutine that calls [Reap] to collect
// exited children may call Start, so that no child's exit is seen before its pid is known.
func (c *Command) Start() (pid int, err error) {
	defer notifyForked()
	pid, err = c.forkExec(c.path, c.Args)
	if errors.Is(err, syscall.ENOEXEC) && isScriptWithoutShebang(readHead(c.Path())) {
		pid, err = c.forkExec("/bin/sh", slices.Concat([]string{"/bin/sh", c.path}, c.Args[1:]))
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return 0, c.diagnose(errno)
	}
	return pid, err
}

// isScriptWithoutShebang reports whether a file is text with no #! line. Like execvp, Start runs such a file with /bin/sh.
func isScriptWithoutShebang(head []byte) bool {
	return interpreterOf(head) == "" && !bytes.Contains(head, []byte{0})
}

func (c *Command) forkExec(path string, args []string) (int, error) {
	attr := &syscall.SysProcAttr{Setsid: c.NewSession, Setpgid: !c.NewSession}
	if c.Terminal != nil {
		attr.Foreground, attr.Setctty, attr.Ctty = !c.NewSession, c.NewSession, c.Terminal.fd
	}
	if u := c.User; u != nil {
		attr.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups, NoSetGroups: !mayChangeGroups(u)}
		defer preserveDumpable()()
	}
	if c.Umask != nil {
		defer unix.Umask(unix.Umask(*c.Umask))
	}
	if c.OwnerTag != model.NoOwnerTag {
		defer setOwnerTag(c.OwnerTag)()
	}
	// The child inherits the signal mask of the thread that forks, so the mask is emptied for the fork.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var none, blocked unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &none, &blocked)
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, nil) }()
	return syscall.ForkExec(path, args, &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: c.Files[:], Sys: attr})
}

// mayChangeGroups reports whether the child should call setgroups. It should not if candor
// already runs as the user and may not call setgroups, because the refused call would make the start fail.
func mayChangeGroups(u *model.User) bool {
	if int(u.UID) != os.Geteuid() || int(u.GID) != os.Getegid() {
		return true
	}
	policy, _ := os.ReadFile("/proc/self/setgroups")
	return hasCapability(unix.CAP_SETGID) && string(policy) != "deny\n"
}

// ChownStdio makes a user the owner of candor's stdin, stdout and stderr pipes, as a container runtime does, so that
// the user can open /dev/stdout. A terminal is included only if candor is PID 1, as otherwise it belongs to candor's caller.
func ChownStdio(u *model.User) {
	for fd, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		info, err := file.Stat()
		if err == nil && (info.Mode()&fs.ModeNamedPipe != 0 || os.Getpid() == 1 && IsTerminal(fd)) {
			_ = file.Chown(int(u.UID), -1) // If this fails, the inherited descriptor still works.
		}
	}
}
