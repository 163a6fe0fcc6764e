package linux

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ReadText returns a file's content, or "" if it cannot be read: processes vanish
// and permissions vary, so every caller has to cope with that anyway. It makes
// half the system calls of os.ReadFile.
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

// ParseValue finds the first number on the line that starts with the word key, or returns 0.
func ParseValue(table, key string) uint64 {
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

// OLD PACKAGE COMMENT, to be folded in:
// Package kernfs reads the small text files of /proc and /sys.
