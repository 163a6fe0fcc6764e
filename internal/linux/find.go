package linux

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// StartError says why a command could not be run, and what to do about it.
type StartError struct {
	Errno    syscall.Errno
	NotFound bool // the command itself is missing, whereas ENOENT may also be about its interpreter
	text     string
}

func (e *StartError) Error() string { return e.text }

func startError(errno syscall.Errno, format string, args ...any) *StartError {
	return &StartError{Errno: errno, text: fmt.Sprintf(format, args...)}
}

// Find locates the command's executable as a shell would. It can block on a hung volume, so it is separate from [Command.Start],
// which runs on the goroutine that also reaps candor's children, and so must not block.
func (c *Command) Find() error {
	if c.Dir != "" {
		if err := unix.Access(c.Dir+"/.", unix.F_OK); err != nil {
			return startError(syscall.ENOTDIR, "cannot change to the directory %s (%v); check --chdir", c.Dir, err)
		}
	}
	name := c.Args[0]
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for dir := range strings.SplitSeq(cmp.Or(model.Getenv(c.Env, "PATH"), defaultPath), ":") {
			candidates = append(candidates, cmp.Or(dir, ".")+"/"+name)
		}
	}
	c.path = ""
	for _, candidate := range candidates {
		err := checkRunnable(c.inDir(candidate))
		if err == nil {
			c.path = candidate
			return nil
		}
		if c.path == "" && (errors.Is(err, unix.ENOEXEC) || candidate == name && !errors.Is(err, unix.ENOENT)) {
			c.path = candidate // If no later candidate is runnable, Start will report what is wrong with this file.
		}
	}
	if c.path == "" {
		return c.notFoundError()
	}
	return nil
}

func (c *Command) notFoundError() *StartError {
	name := c.Args[0]
	err := startError(syscall.ENOENT, "%s does not exist; check the path", name)
	switch target, _ := os.Readlink(c.inDir(name)); {
	case strings.ContainsAny(name, " \t\n"): // The name probably includes arguments, which may be secret, so the error omits it.
		err.text = "the command's name has a space in it, and no such file exists; give each argument as a word of its own"
	case strings.Contains(name, "="):
		err.text = "the command looks like NAME=VALUE, and no such file exists; set it in the environment, or put env before it"
	case !strings.Contains(name, "/"):
		err.text = name + " is not in any directory on PATH; install it in the image, or give its full path"
	case target != "":
		err.text = name + " is a link to " + target + ", which does not exist; install that in the image"
	}
	err.NotFound = true
	return err
}

// Path returns the executable that Find has located.
func (c *Command) Path() string { return c.inDir(c.path) }

// inDir resolves a relative path against the command's working directory.
func (c *Command) inDir(path string) string {
	if filepath.IsAbs(path) || c.Dir == "" {
		return path
	}
	return c.Dir + "/" + path
}

// checkRunnable returns the error of stat, or ENOEXEC if the path is not a regular file with an execute bit.
func checkRunnable(path string) error {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	if err == nil && (info.Mode&unix.S_IFMT != unix.S_IFREG || info.Mode&0o111 == 0) {
		return unix.ENOEXEC
	}
	return err
}
