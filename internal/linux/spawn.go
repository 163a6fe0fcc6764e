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

// Command is a process to start. It leads a new process group.
type Command struct {
	Args  []string
	Env   []string
	Dir   string
	User  *model.User
	Umask *int
	Files [3]uintptr
	Mark  model.Mark

	NewSession bool
	Terminal   *Terminal // to take the foreground of

	path string
}

// Start forks and execs a command that Find has located. Only the goroutine
// that reaps may call it, so that no exit is seen before its start.
func (c *Command) Start() (pid int, err error) {
	defer announceFork()
	pid, err = c.forkExec(c.path, c.Args)
	if errors.Is(err, syscall.ENOEXEC) && isBareScript(head(c.inDir(c.path))) {
		pid, err = c.forkExec("/bin/sh", slices.Concat([]string{"/bin/sh", c.path}, c.Args[1:]))
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return 0, c.diagnose(errno)
	}
	return pid, err
}

// isBareScript is true of text with no #! line, which is a shell script, as it is to execvp.
func isBareScript(start []byte) bool {
	return interpreterOf(start) == "" && !bytes.Contains(start, []byte{0})
}

func (c *Command) forkExec(path string, args []string) (int, error) {
	attr := &syscall.SysProcAttr{Setsid: c.NewSession, Setpgid: !c.NewSession}
	if c.Terminal != nil {
		attr.Foreground, attr.Setctty, attr.Ctty = !c.NewSession, c.NewSession, c.Terminal.fd
	}
	if u := c.User; u != nil {
		attr.Credential = &syscall.Credential{Uid: u.UID, Gid: u.GID, Groups: u.Groups, NoSetGroups: !mayChangeGroups(u)}
		defer changeIdentity()()
	}
	if c.Umask != nil {
		defer unix.Umask(unix.Umask(*c.Umask))
	}
	if c.Mark != model.NoMark {
		defer setMark(c.Mark)()
	}
	// The child inherits the signal mask of the thread that forks.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var none, blocked unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &none, &blocked)
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &blocked, nil) }()
	return syscall.ForkExec(path, args, &syscall.ProcAttr{Dir: c.Dir, Env: c.Env, Files: c.Files[:], Sys: attr})
}

// mayChangeGroups is false where candor already is the user and lacks the right to try.
func mayChangeGroups(u *model.User) bool {
	if int(u.UID) != os.Geteuid() || int(u.GID) != os.Getegid() {
		return true
	}
	denied, _ := os.ReadFile("/proc/self/setgroups")
	return hasCapability(unix.CAP_SETGID) && string(denied) != "deny\n"
}

// ShareStdio hands candor's standard pipes to a user, so that /dev/stdout
// opens for them, as a container runtime does. Only PID 1 owns its terminal.
func ShareStdio(u *model.User) {
	for fd, file := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		info, err := file.Stat()
		if err == nil && (info.Mode()&fs.ModeNamedPipe != 0 || os.Getpid() == 1 && IsTerminal(fd)) {
			_ = file.Chown(int(u.UID), -1) // the descriptor itself works either way
		}
	}
}

// OLD PACKAGE COMMENT, to be folded in:
// Package proc is candor's interface to processes: starting, waiting, and reading /proc.
