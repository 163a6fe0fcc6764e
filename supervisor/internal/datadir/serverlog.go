package datadir

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
)

// logTail is how much of the end of a log file is read.
const logTail = 256 << 10

// ServerLog is the file in which a server writes its log, for one run.
type ServerLog struct {
	// Pattern is a file or a glob. Without one, Index is a file whose lines are a format and a log's path, relative to the index.
	Pattern, Index string

	before map[string]fs.FileInfo
}

// Mark takes note of what earlier runs have written, so that it is not held against this one.
func (s *ServerLog) Mark() {
	s.before = map[string]fs.FileInfo{}
	for _, path := range s.paths() {
		if info, err := os.Stat(path); err == nil {
			s.before[path] = info
		}
	}
}

// Moved reports whether a file has been rotated away since Mark, so that the server may be writing where candor does not look.
func (s *ServerLog) Moved() bool {
	for path, before := range s.before {
		if now, err := os.Stat(path); err != nil || !os.SameFile(before, now) {
			return true
		}
	}
	return false
}

func (s *ServerLog) paths() []string {
	if s.Pattern != "" {
		matches, _ := filepath.Glob(s.Pattern)
		return append(matches, s.Pattern) // a file's own name may hold brackets
	}
	if s.Index == "" {
		return nil
	}
	first, _, _ := strings.Cut(linux.ReadEnd(s.Index, 0, 4096), "\n")
	_, path, found := strings.Cut(first, " ")
	if !found {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.Index), path)
	}
	return []string{path}
}

// Lines returns the end of what has been written since Mark, in the file that was written last.
func (s *ServerLog) Lines() []database.LogLine {
	var path string
	var newest fs.FileInfo
	for _, candidate := range s.paths() {
		info, err := os.Stat(candidate)
		if err == nil && info.Mode().IsRegular() && (newest == nil || info.ModTime().After(newest.ModTime())) {
			path, newest = candidate, info
		}
	}
	if newest == nil {
		return nil
	}
	var start int64
	if old := s.before[path]; old != nil && os.SameFile(old, newest) {
		// A file that has changed and not grown was written anew from its start.
		if newest.Size() > old.Size() || newest.ModTime().Equal(old.ModTime()) {
			start = old.Size()
		}
	}
	return dated(linux.ReadEnd(path, start, logTail), newest.ModTime())
}

// LinesSince goes by the lines' stamps and not by Mark, for a log that was found too late. A stamp may be a second too early.
func (s *ServerLog) LinesSince(since time.Time) []database.LogLine {
	whole := ServerLog{Pattern: s.Pattern, Index: s.Index}
	return slices.DeleteFunc(whole.Lines(), func(line database.LogLine) bool { return since.Sub(line.At) > time.Second })
}

var stamp = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d{4}-\d\d-\d\d)[ T_]+(\d?\d:\d\d:\d\d)|\d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d`)
})

// dated gives each line its time. The stamps' zone is unknown, so they only say how long before the last one a line was written.
func dated(text string, lastWritten time.Time) (lines []database.LogLine) {
	var current, first time.Time
	for line := range strings.Lines(text) {
		if at, ok := stampOf(line); ok {
			current = at
		}
		if first.IsZero() {
			first = current
		}
		lines = append(lines, database.LogLine{Text: database.Clip(strings.TrimSuffix(line, "\n")), At: current})
	}
	for i, line := range lines {
		if line.At.IsZero() {
			line.At = first
		}
		lines[i].At = lastWritten.Add(-max(0, current.Sub(line.At)))
	}
	return lines
}

func stampOf(line string) (time.Time, bool) {
	const prefix = 64
	match := stamp().FindStringSubmatch(line[:min(len(line), prefix)])
	if match == nil {
		return time.Time{}, false
	}
	layout, text := "02 Jan 2006 15:04:05", match[0]
	if match[1] != "" {
		layout, text = time.DateTime, match[1]+" "+match[2]
	}
	at, err := time.Parse(layout, text)
	return at, err == nil
}
