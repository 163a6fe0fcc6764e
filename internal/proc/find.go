package proc

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/process"
)

// StartError says why a command could not be run, and what to do about it.
type StartError struct {
	Errno    syscall.Errno
	NotFound bool
	text     string
}

func (e *StartError) Error() string { return e.text }

func startError(errno syscall.Errno, format string, args ...any) *StartError {
	return &StartError{Errno: errno, text: fmt.Sprintf(format, args...)}
}

// Find locates the command as a shell would. It may hang with a volume, so it
// runs off the loop, and leaves Start little to wait for.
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
		for dir := range strings.SplitSeq(cmp.Or(process.Getenv(c.Env, "PATH"), "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), ":") {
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
			c.path = candidate // Start will say what is wrong with it
		}
	}
	if c.path != "" {
		return nil
	}
	err := startError(syscall.ENOENT, "%s does not exist; check the path", name)
	switch target, _ := os.Readlink(c.inDir(name)); {
	case strings.ContainsAny(name, " \t\n"): // what follows is probably arguments, which are never shown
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

func (c *Command) inDir(path string) string {
	if filepath.IsAbs(path) || c.Dir == "" {
		return path
	}
	return c.Dir + "/" + path
}

// diagnose finds the true cause behind exec's error, which is often about another file.
func (c *Command) diagnose(errno syscall.Errno) *StartError {
	path := c.inDir(c.path)
	if interpreter := interpreterOf(head(path)); interpreter != "" && checkRunnable(path) == nil {
		if file := c.inDir(interpreter); errno == syscall.ENOEXEC || errno == syscall.EACCES && checkRunnable(file) != nil {
			return startError(errno, "%s cannot be run, because its interpreter %v", path, c.blame(file, errno))
		}
	}
	return c.blame(path, errno)
}

// checkRunnable returns ENOEXEC for a path that exists, but is not a file with an x bit.
func checkRunnable(path string) error {
	var info unix.Stat_t
	err := unix.Stat(path, &info)
	if err == nil && (info.Mode&unix.S_IFMT != unix.S_IFREG || info.Mode&0o111 == 0) {
		return unix.ENOEXEC
	}
	return err
}

func (c *Command) blame(path string, errno syscall.Errno) *StartError {
	info, _ := os.Stat(path)
	start := head(path)
	interpreter := interpreterOf(start)
	machine, loader := elfHeader(start)
	switch {
	case info != nil && info.IsDir():
		return startError(errno, "%s is a directory; name the program in it", path)
	case info != nil && !info.Mode().IsRegular():
		return startError(errno, "%s is not a regular file; check the path", path)
	case info != nil && info.Mode()&0o111 == 0:
		return startError(errno, "%s is not executable (no x bit); run chmod +x on it", path)
	case errno == syscall.ENOENT && strings.HasSuffix(interpreter, "\r"):
		return startError(errno, "the #! line of %s ends in CRLF; save the script with Unix line endings", path)
	case errno == syscall.ENOENT && interpreter != "":
		return startError(errno, "%s needs the interpreter %s, which is missing or lacks its own loader; install it in the image", path, interpreter)
	case machine != "" && machine != runtime.GOARCH:
		return startError(errno, "%s is built for the wrong architecture (%s, and this is %s); use an image for this machine", path, machine, runtime.GOARCH)
	case errno == syscall.ENOENT && loader != "":
		return startError(errno, "%s needs the loader %s, which is missing; it was built for another C library (glibc or musl) than the image has", path, loader)
	case errno == syscall.EPERM && c.User != nil:
		return startError(errno, "candor may not become user %d (%v); --user needs root, or CAP_SETUID and CAP_SETGID", c.User.UID, errno)
	case errno == syscall.EACCES:
		return startError(errno, "%s: %v; check its mode, its directories and the working directory for this user, and that the mount is not noexec", path, errno)
	case errno == syscall.EMFILE || errno == syscall.ENFILE:
		return startError(errno, "no process could be created (%v); raise the limit on open files (ulimit -n)", errno)
	case errno == syscall.EAGAIN || errno == syscall.ENOMEM:
		return startError(errno, "no process could be created (%v); check the limits on pids and memory", errno)
	}
	return startError(errno, "%s: %v; check that it is a program for this machine", path, errno)
}

// head returns the first page of a regular file.
func head(path string) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.NewSectionReader(file, 0, 4096))
	return start
}

func interpreterOf(start []byte) string {
	line, isScript := bytes.CutPrefix(start, []byte("#!"))
	if !isScript {
		return ""
	}
	line = bytes.TrimLeft(line, " \t")
	if end := bytes.IndexAny(line, " \t\n"); end >= 0 {
		line = line[:end]
	}
	return string(line)
}

// elfHeader reads the architecture and the loader from the start of a little-endian ELF file.
func elfHeader(start []byte) (machine, loader string) {
	const headerSize, entrySize, ptInterp = 64, 56, 3
	if len(start) < headerSize || !bytes.HasPrefix(start, []byte("\x7fELF")) {
		return "", ""
	}
	le, size := binary.LittleEndian, uint64(len(start))
	switch number := le.Uint16(start[18:]); number {
	case 62:
		machine = "amd64"
	case 183:
		machine = "arm64"
	default:
		return fmt.Sprintf("ELF machine %d", number), ""
	}
	for at, n := le.Uint64(start[32:]), le.Uint16(start[56:]); n > 0 && at < size && at+entrySize <= size; at, n = at+entrySize, n-1 {
		if offset := le.Uint64(start[at+8:]); le.Uint32(start[at:]) == ptInterp && offset < size {
			name, _, _ := bytes.Cut(start[offset:], []byte{0})
			return machine, string(name)
		}
	}
	return machine, ""
}
