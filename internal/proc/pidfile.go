package proc

import (
	"bytes"
	"context"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/kernfs"
)

const pidFilePoll = 100 * time.Millisecond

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

// Await returns the next descendant of candor that the file names, or 0 once ctx is done.
func (f *PIDFile) Await(ctx context.Context) int {
	for {
		if record := readPIDFile(f.path); record.pid > 0 && record != f.stale && isLiveDescendant(record.pid) {
			f.stale = record
			return record.pid
		}
		if !background.Sleep(ctx, pidFilePoll, nil) {
			return 0
		}
	}
}

func isLiveDescendant(pid int) bool {
	s, ok := readStat(pid)
	isThread := kernfs.Value(kernfs.Read(file(pid, "status")), "Tgid:") != uint64(pid)
	return ok && !s.dead() && !isThread && slices.Contains(Ancestors(pid), os.Getpid())
}
