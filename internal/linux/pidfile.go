package linux

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// PIDFile follows the processes that one file names. Any call may hang with its volume.
type PIDFile struct {
	path  string
	stale pidRecord
}

type pidRecord struct {
	pid     int
	written unix.Timespec
}

// OpenPIDFile notes what the file says now, in order never to believe it.
func OpenPIDFile(path string) *PIDFile { return &PIDFile{path, readPIDFile(path)} }

func readPIDFile(path string) pidRecord {
	var info unix.Stat_t
	_ = unix.Stat(path, &info)
	return pidRecord{parsePID(head(path)), info.Mtim}
}

// parsePID returns the number on the first line, or 0. Postgres in single-user mode writes a negative one.
func parsePID(content []byte) int {
	line, _, _ := bytes.Cut(content, []byte("\n"))
	pid, err := strconv.ParseUint(string(bytes.TrimSpace(line)), 10, 31)
	if err != nil {
		return 0
	}
	return int(pid)
}

// Read returns the pid that the file names, or 0 if it has not been written since it was opened.
func (f *PIDFile) Read() int {
	if record := readPIDFile(f.path); record != f.stale {
		return record.pid
	}
	return 0
}
