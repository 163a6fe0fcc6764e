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
	// bufferSize is the size of each of a Tail's two buffers, and so the least output that a Tail keeps.
	// The longest crash reports, Go's and MongoDB's, take about a quarter of that.
	bufferSize = 256 << 10
	// maxLineBytes is how much of a line is kept, so that one long line cannot push the others out.
	maxLineBytes = 2048
	// timestampSize is the bytes that the time of a line takes in a buffer.
	timestampSize = 8
)

// LogLine is one line of output, and when candor read it.
type LogLine struct {
	Text string
	At   time.Time
}

// Tail keeps the end of a program's output in bounded memory. A write only copies bytes, and searches
// for no errors, so it does not slow the output down.
type Tail struct {
	mutex sync.Mutex
	// These buffers hold lines, each with its time in front and a newline behind. When newer is full, it replaces older.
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

// Stream returns a new writer, for the program's stdout or stderr. Each has its own, so that their unfinished lines do not mix.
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
		s.unfinished = append(s.unfinished, text[:min(len(text), maxLineBytes-len(s.unfinished))]...)
		if finished {
			s.tail.add(s.unfinished, s.lastWrite)
			s.unfinished = s.unfinished[:0]
		}
	}
	return len(data), nil
}

func (t *Tail) add(line []byte, at time.Time) {
	if len(t.newer) >= bufferSize {
		t.older, t.newer = t.newer, t.older[:0]
	}
	t.newer = binary.LittleEndian.AppendUint64(t.newer, uint64(at.Sub(t.epoch)))
	t.newer = append(append(t.newer, line...), '\n')
}

// ClipLine shortens a long line. It cuts between words, since a secret that was cut in half could not be found and hidden later.
func ClipLine(line string) string {
	if len(line) < maxLineBytes {
		return line
	}
	return line[:max(strings.LastIndexAny(line[:maxLineBytes], " ,"), maxLineBytes/2)]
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
	for _, buffer := range [][]byte{t.older, t.newer} {
		for len(buffer) > 0 {
			text, rest, _ := bytes.Cut(buffer[timestampSize:], []byte("\n"))
			keep(text, t.epoch.Add(time.Duration(binary.LittleEndian.Uint64(buffer))))
			buffer = rest
		}
	}
	for _, s := range t.streams {
		keep(s.unfinished, s.lastWrite)
	}
	return lines
}
