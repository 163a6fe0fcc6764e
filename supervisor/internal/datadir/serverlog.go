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

// maxLogTail is how many bytes at the end of a log file are read.
const maxLogTail = 256 << 10

// ServerLog is the file in which a server writes its log, as read during one run (one start) of a program.
type ServerLog struct {
	// Pattern is the log's path, or a glob.
	Pattern string
	// IndexFile is used if Pattern is empty. It is a file like Postgres's current_logfiles, whose lines are a format and a log's path.
	IndexFile string

	// skipped is each log file's size and inode when SkipExisting was called, by path.
	skipped map[string]fs.FileInfo
}

// SkipExisting notes where the log ends now, so that an earlier run's lines are not taken for this run's.
func (s *ServerLog) SkipExisting() {
	s.skipped = map[string]fs.FileInfo{}
	for _, path := range s.paths() {
		if info, err := os.Stat(path); err == nil {
			s.skipped[path] = info
		}
	}
}

// rotated reports whether a file has been rotated away since SkipExisting, so that the server may be writing where candor does not look.
func (s *ServerLog) rotated() bool {
	for path, before := range s.skipped {
		if now, err := os.Stat(path); err != nil || !os.SameFile(before, now) {
			return true
		}
	}
	return false
}

func (s *ServerLog) paths() []string {
	if s.Pattern != "" {
		matches, _ := filepath.Glob(s.Pattern)
		return append(matches, s.Pattern) // Pattern may also be a plain name that contains brackets.
	}
	if s.IndexFile == "" {
		return nil
	}
	first, _, _ := strings.Cut(linux.ReadTail(s.IndexFile, 0, 4096), "\n")
	_, path, found := strings.Cut(first, " ")
	if !found {
		return nil
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(s.IndexFile), path)
	}
	return []string{path}
}

// Lines returns the lines written since SkipExisting, up to maxLogTail bytes. Of several files it reads the one modified last.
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
	if old := s.skipped[path]; old != nil && os.SameFile(old, newest) {
		// Skip the old content, unless the file was modified and has not grown: then it was rewritten from its start.
		if newest.Size() > old.Size() || newest.ModTime().Equal(old.ModTime()) {
			start = old.Size()
		}
	}
	return dateLines(linux.ReadTail(path, start, maxLogTail), newest.ModTime())
}

// LinesSince returns the lines dated since a time, or up to a second earlier, whether or not SkipExisting has passed over them.
func (s *ServerLog) LinesSince(since time.Time) []database.LogLine {
	whole := ServerLog{Pattern: s.Pattern, IndexFile: s.IndexFile}
	return slices.DeleteFunc(whole.Lines(), func(line database.LogLine) bool { return since.Sub(line.At) > time.Second })
}

// timestampPattern matches a time like 2020-01-02 03:04:05 or 2020.01.02 03:04:05, or like Redis's 02 Jan 2020 03:04:05.
var timestampPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(\d{4}[-.]\d\d[-.]\d\d)[ T_]+(\d?\d:\d\d:\d\d)|\d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d`)
})

// dateLines splits a log into lines and gives each its time. The timestamps' zone is unknown, so they only
// say how long before the last line each was written. The last line was written at lastWritten.
func dateLines(text string, lastWritten time.Time) (lines []database.LogLine) {
	var current, first time.Time
	for line := range strings.Lines(text) {
		if at, ok := parseTimestamp(line); ok {
			current = at
		}
		if first.IsZero() {
			first = current
		}
		lines = append(lines, database.LogLine{Text: database.ClipLine(strings.TrimSuffix(line, "\n")), At: current})
	}
	for i, line := range lines {
		if line.At.IsZero() {
			line.At = first
		}
		lines[i].At = lastWritten.Add(-max(0, current.Sub(line.At)))
	}
	return lines
}

func parseTimestamp(line string) (time.Time, bool) {
	const searched = 64 // bytes at the start of the line
	match := timestampPattern().FindStringSubmatch(line[:min(len(line), searched)])
	if match == nil {
		return time.Time{}, false
	}
	layout, text := "02 Jan 2006 15:04:05", match[0]
	if match[1] != "" {
		layout, text = time.DateTime, strings.ReplaceAll(match[1], ".", "-")+" "+match[2]
	}
	at, err := time.Parse(layout, text)
	return at, err == nil
}
