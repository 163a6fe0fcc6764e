package linux

import (
	"io"
	"os"
	"strings"
	"syscall"
)

// ReadEnd returns a regular file from an offset on, or else the whole lines among its last limit bytes.
func ReadEnd(path string, start, limit int64) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "" // opening a FIFO or a device could disturb whoever uses it
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	content, _ := io.ReadAll(io.NewSectionReader(file, max(start, size-limit), limit))
	text := string(content)
	if size-limit > start {
		_, text, _ = strings.Cut(text, "\n")
	}
	return text
}

// ReadScript returns the text of a file that is a script, or else "".
func ReadScript(path string) string {
	const largest = 256 << 10
	if info, err := os.Stat(path); err != nil || info.Size() > largest {
		return ""
	}
	if text := ReadEnd(path, 0, largest); strings.HasPrefix(text, "#!") || strings.HasSuffix(path, ".sh") {
		return text
	}
	return ""
}
