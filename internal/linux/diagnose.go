package linux

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
)

// Validate predicts, without running anything, whether the command can be started. It returns the error that starting would give
// if the executable is missing or not executable, or if the interpreter on its #! line is missing.
func (c *Command) Validate() error {
	if err := c.Find(); err != nil {
		return err
	}
	if checkRunnable(c.Path()) != nil {
		return c.diagnose(syscall.EACCES)
	}
	interpreter := interpreterOf(readHead(c.Path()))
	if interpreter != "" && errors.Is(checkRunnable(c.inDir(interpreter)), syscall.ENOENT) {
		return c.diagnose(syscall.ENOENT)
	}
	return nil
}

// diagnose explains why exec has failed. The errno alone misleads, because it may be about a script's interpreter.
func (c *Command) diagnose(errno syscall.Errno) *StartError {
	path := c.Path()
	if interpreter := interpreterOf(readHead(path)); interpreter != "" && checkRunnable(path) == nil {
		if file := c.inDir(interpreter); errno == syscall.ENOEXEC || errno == syscall.EACCES && checkRunnable(file) != nil {
			return startError(errno, "%s cannot be run, because its interpreter %v", path, c.diagnoseFile(file, errno))
		}
	}
	return c.diagnoseFile(path, errno)
}

// diagnoseFile explains why exec has failed for one file, which is the command's or its interpreter's.
func (c *Command) diagnoseFile(path string, errno syscall.Errno) *StartError {
	info, _ := os.Stat(path)
	head := readHead(path)
	interpreter := interpreterOf(head)
	machine, loader := parseELF(head)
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

// interpreterOf returns the path on a script's #! line, or "".
func interpreterOf(head []byte) string {
	line, isScript := bytes.CutPrefix(head, []byte("#!"))
	if !isScript {
		return ""
	}
	line = bytes.TrimLeft(line, " \t")
	if end := bytes.IndexAny(line, " \t\n"); end >= 0 {
		line = line[:end]
	}
	return string(line)
}

// parseELF returns the architecture and the dynamic loader named in the first bytes of a 64-bit little-endian ELF file.
func parseELF(head []byte) (machine, loader string) {
	const headerSize, entrySize, ptInterp = 64, 56, 3
	if len(head) < headerSize || !bytes.HasPrefix(head, []byte("\x7fELF")) {
		return "", ""
	}
	le, size := binary.LittleEndian, uint64(len(head))
	switch number := le.Uint16(head[18:]); number { // e_machine
	case 62:
		machine = "amd64"
	case 183:
		machine = "arm64"
	default:
		return fmt.Sprintf("ELF machine %d", number), ""
	}
	entry, entries := le.Uint64(head[32:]), le.Uint16(head[56:]) // e_phoff and e_phnum locate the program headers.
	for range entries {
		if entry > size-entrySize {
			break
		}
		if offset := le.Uint64(head[entry+8:]); le.Uint32(head[entry:]) == ptInterp && offset < size {
			name, _, _ := bytes.Cut(head[offset:], []byte{0})
			return machine, string(name)
		}
		entry += entrySize
	}
	return machine, ""
}
