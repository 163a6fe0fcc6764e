package linux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Foresee returns the error that Find or Start would, as far as the files tell. It runs nothing.
func (c *Command) Foresee() error {
	if err := c.Find(); err != nil {
		return err
	}
	path := c.inDir(c.path)
	if checkRunnable(path) != nil {
		return c.diagnose(syscall.EACCES)
	}
	if interpreter := interpreterOf(head(path)); interpreter != "" && errors.Is(checkRunnable(c.inDir(interpreter)), syscall.ENOENT) {
		return c.diagnose(syscall.ENOENT)
	}
	return nil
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
