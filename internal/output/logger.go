package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

const maxQueuedBytes = 256 << 10

// Logger may be used from any goroutine.
type Logger struct {
	// Copy, if set before the first line, also gets each line.
	Copy func(line []byte)

	level  atomic.Int32 // a model.Level
	json   bool
	onLoss func()

	mutex   sync.Mutex
	queue   [][]byte
	queued  int
	dropped int
	used    bool
	drained chan struct{} // non-nil while the writer runs
}

// NewLogger returns a logger that calls onLoss for each line that it drops or fails to write.
func NewLogger(level model.Level, json bool, onLoss func()) *Logger {
	l := &Logger{json: json, onLoss: onLoss}
	l.SetLevel(level)
	return l
}

// SetLevel sets the least severe level that is logged.
func (l *Logger) SetLevel(level model.Level) { l.level.Store(int32(level)) }

func (l *Logger) logs(level model.Level) bool { return int32(level) >= l.level.Load() }

// Print logs a line, about one program if that is not empty.
func (l *Logger) Print(level model.Level, program, text string) {
	if l.logs(level) {
		l.enqueue(l.encode(level, entry{Program: program, Text: "candor: " + text}))
	}
}

// Announce logs a line whatever the logger's level.
func (l *Logger) Announce(level model.Level, text string) {
	l.enqueue(l.encode(level, entry{Text: "candor: " + text}))
}

// Ending logs an ending's message, followed by what comes next, if anything.
func (l *Logger) Ending(level model.Level, program string, e model.Ending, next string) {
	if l.logs(level) {
		l.enqueue(l.encode(level, entry{Program: program, Text: strings.TrimSpace(e.Message + " " + next), Reason: e.Reason, Cause: e.Cause, ExitCode: e.ExitCode}))
	}
}

// entry is a line as JSON has it.
type entry struct {
	Level    string          `json:"level"`
	Time     string          `json:"time"`
	Text     string          `json:"msg"`
	Reason   exitcode.Reason `json:"reason,omitempty"`
	Cause    model.Cause     `json:"cause,omitempty"`
	ExitCode *int            `json:"exit_code,omitempty"`
	Program  string          `json:"program,omitempty"`
}

func (l *Logger) encode(level model.Level, e entry) []byte {
	e.Level = [...]string{"debug", "info", "warn", "error"}[level-model.Debug]
	e.Time, e.Text = time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), text.Line(e.Text, 2048)
	if !l.json {
		return fmt.Appendln(nil, e.Time, strings.ToUpper(e.Level), e.Text) // the text says it all
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e) // only a field that marshals itself can fail
	return line.Bytes()
}

// enqueue drops the oldest lines when stderr is not being read: the last one matters most.
func (l *Logger) enqueue(line []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.queue, l.queued, l.used = append(l.queue, line), l.queued+len(line), true
	for l.queued > maxQueuedBytes {
		l.pop()
		l.dropped++
		l.onLoss()
	}
	if l.drained == nil {
		l.drained = make(chan struct{})
		go l.drain()
	}
}

func (l *Logger) pop() (line []byte) {
	line, l.queue = l.queue[0], l.queue[1:]
	l.queued -= len(line)
	return line
}

func (l *Logger) drain() {
	if linux.IsTerminal(unix.Stderr) {
		defer linux.AllowBackgroundWrites()()
	}
	for line := l.next(); line != nil; line = l.next() {
		// A destination reports only its first failure, and each lost line counts.
		stderr := Destination{File: os.Stderr, Report: func(error) { l.onLoss() }}
		stderr.Deliver(line)
		if l.Copy != nil {
			l.Copy(line)
		}
	}
}

func (l *Logger) next() []byte {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if dropped := l.dropped; dropped > 0 {
		l.dropped = 0
		return l.encode(model.Warn, entry{Text: fmt.Sprintf("candor: dropped %s because stderr was not being read; check the log collector", text.Count(dropped, "line"))})
	}
	if len(l.queue) > 0 {
		return l.pop()
	}
	close(l.drained)
	l.queue, l.drained = nil, nil
	return nil
}

// Flush waits until the queue is written, or for at most the timeout.
func (l *Logger) Flush(timeout time.Duration) {
	l.mutex.Lock()
	drained := l.drained
	l.mutex.Unlock()
	background.Await(drained, timeout)
}

// Used reports whether any line has been logged.
func (l *Logger) Used() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.used
}

// OLD PACKAGE COMMENT, to be folded in:
// Package logging writes candor's own lines to stderr without ever making the caller wait.
