package database

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// pageSize is the size of each of a Tail's two buffers, and so the least output that a Tail keeps.
	// The longest crash reports, Go's and MongoDB's, take about a quarter of a page.
	pageSize = 256 << 10
	// maxLine is how much of a line is kept, so that one long line cannot push the others out.
	maxLine = 2048
	// timestampSize is the bytes that the time of a line takes in a page.
	timestampSize = 8
)

// LogLine is one line of output, and when candor read it.
type LogLine struct {
	Text string
	At   time.Time
}

// Tail keeps the end of a run's output in bounded memory. Writing to it costs
// a copy and no matching, so it does not slow the output down.
type Tail struct {
	mutex sync.Mutex
	// A page holds lines, each with its time in front and a newline behind. A full newer page becomes the older.
	older, newer []byte
	streams      []*stream
	epoch        time.Time // Times are stored as durations since epoch, so that setting the clock does not affect them.
}

// stream gathers the lines of stdout or stderr.
type stream struct {
	tail       *Tail
	unfinished []byte // the start of a line whose newline has not come yet
	lastWrite  time.Time
}

// Stream returns a writer for one of the run's streams.
func (t *Tail) Stream() io.Writer {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.streams == nil {
		t.epoch = time.Now()
	}
	s := &stream{tail: t}
	t.streams = append(t.streams, s)
	return s
}

func (s *stream) Write(data []byte) (int, error) {
	s.tail.mutex.Lock()
	defer s.tail.mutex.Unlock()
	s.lastWrite = time.Now()
	for piece := range bytes.Lines(data) {
		text, finished := bytes.CutSuffix(piece, []byte("\n"))
		s.unfinished = append(s.unfinished, text[:min(len(text), maxLine-len(s.unfinished))]...)
		if finished {
			s.tail.add(s.unfinished, s.lastWrite)
			s.unfinished = s.unfinished[:0]
		}
	}
	return len(data), nil
}

func (t *Tail) add(line []byte, at time.Time) {
	if len(t.newer) >= pageSize {
		t.older, t.newer = t.newer, t.older[:0]
	}
	t.newer = binary.LittleEndian.AppendUint64(t.newer, uint64(at.Sub(t.epoch)))
	t.newer = append(append(t.newer, line...), '\n')
}

// ClipLine shortens a long line. It cuts between words, since the first half of a secret would not be recognised.
func ClipLine(line string) string {
	if len(line) < maxLine {
		return line
	}
	return line[:max(strings.LastIndexAny(line[:maxLine], " ,"), maxLine/2)]
}

// Contains reports whether any kept line has the text. It is much cheaper than searching Lines.
func (t *Tail) Contains(text string) bool {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	in := func(kept []byte) bool { return bytes.Contains(kept, []byte(text)) }
	return in(t.older) || in(t.newer) || slices.ContainsFunc(t.streams, func(s *stream) bool { return in(s.unfinished) })
}

// Lines returns the kept lines that were written since a time, oldest first. The last of each stream may be unfinished.
func (t *Tail) Lines(since time.Time) (lines []LogLine) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	keep := func(text []byte, at time.Time) {
		if len(text) > 0 && !at.Before(since) {
			lines = append(lines, LogLine{ClipLine(string(text)), at})
		}
	}
	for _, page := range [][]byte{t.older, t.newer} {
		for len(page) > 0 {
			text, rest, _ := bytes.Cut(page[timestampSize:], []byte("\n"))
			keep(text, t.epoch.Add(time.Duration(binary.LittleEndian.Uint64(page))))
			page = rest
		}
	}
	for _, s := range t.streams {
		keep(s.unfinished, s.lastWrite)
	}
	return lines
}
