package linux

import (
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ReadText returns the content of a small file, such as one in /proc or /sys, with half the system calls of os.ReadFile.
// It returns "" on any error: processes vanish and permissions vary, so every caller must cope with no content anyway.
func ReadText(path string) string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return ""
	}
	defer unix.Close(fd)
	var content strings.Builder
	var buffer [2048]byte
	for {
		n, _ := unix.Read(fd, buffer[:])
		if n <= 0 {
			return content.String()
		}
		content.Write(buffer[:n])
	}
}

// NumberAfter returns the first number after key in a table such as /proc/PID/status, or 0 if no line starts with key.
func NumberAfter(table, key string) uint64 {
	for line := range strings.Lines(table) {
		if rest, ok := strings.CutPrefix(line, key); ok && rest != "" && (rest[0] == ' ' || rest[0] == '\t') {
			for field := range strings.FieldsSeq(rest) {
				n, _ := strconv.ParseUint(field, 10, 64)
				return n
			}
		}
	}
	return 0
}

// readHead returns the first 4 KiB of a file, or nil.
func readHead(path string) []byte { return readRange(path, 0, 4096) }

// readRange returns up to length bytes of a file, from an offset on. It does not wait for a FIFO's writer.
func readRange(path string, offset, length int64) []byte {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	content, _ := io.ReadAll(io.NewSectionReader(file, offset, length))
	return content
}

// ReadTail returns a regular file's text from the offset start on.
// If that is more than limit bytes, it returns only the whole lines among the last limit bytes.
func ReadTail(path string, start, limit int64) string {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return "" // Opening a FIFO or a device could disturb the process that uses it.
	}
	offset := max(start, info.Size()-limit)
	text := string(readRange(path, offset, limit))
	if offset > start {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

// ReadScript returns the text of a file that starts with #! or is named *.sh, and "" for any other file.
func ReadScript(path string) string {
	const maxSize = 256 << 10
	if info, err := os.Stat(path); err != nil || info.Size() > maxSize {
		return ""
	}
	if text := ReadTail(path, 0, maxSize); strings.HasPrefix(text, "#!") || strings.HasSuffix(path, ".sh") {
		return text
	}
	return ""
}

// ReadGlob joins the text of the regular files that match a glob pattern.
// It skips a named pipe, because reading one would take the text away from its intended reader.
func ReadGlob(pattern string) (text string) {
	const maxSize = 1 << 20
	paths, _ := filepath.Glob(pattern)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() < maxSize {
			content, _ := os.ReadFile(path)
			text += string(content) + "\n"
		}
	}
	return text
}

// ResolveSymlinks resolves the symbolic links in an absolute path. The end of the path need not exist.
func ResolveSymlinks(path string) string {
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil && path != filepath.Dir(path) {
		return filepath.Join(ResolveSymlinks(filepath.Dir(path)), filepath.Base(path))
	}
	return resolved
}

// OnRootMount reports whether a path lies in the container's own file system layer, and not on a volume.
func OnRootMount(path string) bool { return mountOf(path) == mountOf("/") }

// mountID identifies a mount by the mnt_id in /proc/self/fdinfo. The device number is used only if that is unavailable,
// because a bind mount has the same device number as the file system that it comes from.
type mountID struct{ id, device uint64 }

func mountOf(path string) (mount mountID) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return mount
	}
	defer unix.Close(fd)
	var info unix.Stat_t
	mount.id = NumberAfter(ReadText("/proc/self/fdinfo/"+strconv.Itoa(fd)), "mnt_id:")
	if mount.id == 0 && unix.Fstat(fd, &info) == nil {
		mount.device = info.Dev
	}
	return mount
}
