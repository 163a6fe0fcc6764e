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

// Logger writes candor's own lines to stderr, through a queue so that no caller ever blocks. Any goroutine may use it.
type Logger struct {
	// OnLine, if not nil, is called with each line after it has been written to stderr. Set it before the first line is logged.
	OnLine func(line []byte)

	level  atomic.Int32 // a model.Level
	json   bool
	onLoss func()

	mutex       sync.Mutex
	queue       [][]byte
	queuedBytes int
	dropped     int // lines dropped since the last warning about that
	hasLogged   bool
	emptied     chan struct{} // closed when the queue is empty again; nil unless writeQueue is running
}

// NewLogger returns a logger that calls onLoss for each line that it drops or fails to write.
func NewLogger(level model.Level, json bool, onLoss func()) *Logger {
	l := &Logger{json: json, onLoss: onLoss}
	l.SetLevel(level)
	return l
}

// SetLevel sets the least severe level that is logged.
func (l *Logger) SetLevel(level model.Level) { l.level.Store(int32(level)) }

func (l *Logger) enabled(level model.Level) bool { return int32(level) >= l.level.Load() }

// Print logs a message. program names the program that the message is about, or is empty.
func (l *Logger) Print(level model.Level, program, message string) {
	if l.enabled(level) {
		l.enqueue(l.encode(level, logEntry{Program: program, Text: "candor: " + message}))
	}
}

// PrintAlways logs a message even if its level is below the logger's.
func (l *Logger) PrintAlways(level model.Level, message string) {
	l.enqueue(l.encode(level, logEntry{Text: "candor: " + message}))
}

// PrintEnding logs how a program ended: e.Message, followed by next, which says what candor will do, such as restart it, and may be
// empty.
func (l *Logger) PrintEnding(level model.Level, program string, e model.Ending, next string) {
	if l.enabled(level) {
		message := strings.TrimSpace(e.Message + " " + next)
		l.enqueue(l.encode(level, logEntry{Program: program, Text: message, Reason: e.Reason, Cause: e.Cause, ExitCode: e.ExitCode}))
	}
}

// logEntry is one log line, with the keys of the JSON format.
type logEntry struct {
	Level    string          `json:"level"`
	Time     string          `json:"time"`
	Text     string          `json:"msg"`
	Reason   exitcode.Reason `json:"reason,omitempty"`
	Cause    model.Cause     `json:"cause,omitempty"`
	ExitCode *int            `json:"exit_code,omitempty"`
	Program  string          `json:"program,omitempty"`
}

func (l *Logger) encode(level model.Level, e logEntry) []byte {
	e.Level = [...]string{"debug", "info", "warn", "error"}[level-model.Debug]
	e.Time, e.Text = time.Now().UTC().Format("2006-01-02T15:04:05.000Z"), text.SafeLine(e.Text, 2048)
	if !l.json {
		return fmt.Appendln(nil, e.Time, strings.ToUpper(e.Level), e.Text) // The plain format omits the other fields, as Text says the same.
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e) // No field of logEntry can fail to encode.
	return line.Bytes()
}

// enqueue adds a line to the queue. If stderr is not being read it drops the oldest lines, since the last line matters most.
func (l *Logger) enqueue(line []byte) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.queue, l.queuedBytes, l.hasLogged = append(l.queue, line), l.queuedBytes+len(line), true
	for l.queuedBytes > maxQueuedBytes {
		l.pop()
		l.dropped++
		l.onLoss()
	}
	if l.emptied == nil {
		l.emptied = make(chan struct{})
		go l.writeQueue()
	}
}

func (l *Logger) pop() (line []byte) {
	line, l.queue = l.queue[0], l.queue[1:]
	l.queuedBytes -= len(line)
	return line
}

func (l *Logger) writeQueue() {
	if linux.IsTerminal(unix.Stderr) {
		defer linux.AllowBackgroundWrites()()
	}
	for line := l.nextLine(); line != nil; line = l.nextLine() {
		// Each line gets a new Destination, because a Destination calls OnError only for its first error, and onLoss must see every lost
		// line.
		stderr := Destination{File: os.Stderr, OnError: func(error) { l.onLoss() }}
		if stderrInMidLine.Load() { // A tool that reads the log must find candor's line on a line of its own.
			stderr.Deliver([]byte("\n"))
		}
		stderr.Deliver(line)
		if l.OnLine != nil {
			l.OnLine(line)
		}
	}
}

// nextLine returns the next line to write, or nil when there is none, after which writeQueue must return.
func (l *Logger) nextLine() []byte {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if dropped := l.dropped; dropped > 0 {
		l.dropped = 0
		warning := fmt.Sprintf("candor: dropped %s because stderr was not being read; check the log collector", text.Count(dropped, "line"))
		return l.encode(model.Warn, logEntry{Text: warning})
	}
	if len(l.queue) > 0 {
		return l.pop()
	}
	close(l.emptied)
	l.queue, l.emptied = nil, nil
	return nil
}

// Flush waits until the queue is written, or for at most the timeout.
func (l *Logger) Flush(timeout time.Duration) {
	l.mutex.Lock()
	emptied := l.emptied
	l.mutex.Unlock()
	background.WaitClosed(emptied, timeout)
}

// HasLogged reports whether any line has been logged.
func (l *Logger) HasLogged() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.hasLogged
}
