package record

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/text"
)

// flushTimeout is the longest that candor's start or exit waits for a write of the termination log.
const flushTimeout = time.Second

// TerminationLog writes, in the background, the file that Kubernetes shows as a container's termination message. candor may be killed
// along with the database, so until the container ends the file holds a provisional message, which says that it was killed.
type TerminationLog struct {
	Services
	program   string // the name for the final message to use if no single program ended the container
	quoteTail bool   // the message may quote the server's output freely, and not only phrases known to be harmless

	file        termlogFile
	writeFile   func(message string) error // file.write, except in tests
	writer      background.LatestWriter
	warnOnce    sync.Once
	provisional provisionalMessage
}

// NewTerminationLog returns a log that has written nothing yet. path is --termination-log:
// a file, model.Off, or empty for the default file, which is used only if it exists.
func NewTerminationLog(path, program string, quoteTail bool, services Services) *TerminationLog {
	t := &TerminationLog{Services: services, program: program, quoteTail: quoteTail}
	t.writeFile, t.writer.Runner, t.provisional.program = t.file.write, services.Runner, program
	if path == "" {
		if _, err := os.Stat(model.DefaultTerminationLog); err == nil {
			t.file.path = model.DefaultTerminationLog
		}
	} else if path != model.Off {
		t.file.path = path
	}
	return t
}

// Enabled reports whether there is a file to write.
func (t *TerminationLog) Enabled() bool { return t.file.path != "" }

// WriteRunning writes the provisional message for a container that is killed while these programs run.
func (t *TerminationLog) WriteRunning(programs string) {
	t.provisional.stopping = false
	t.setActivity(fmt.Sprintf("running %s (since %s)", programs, text.TimeOfDay(time.Now())))
}

// WriteStopping writes the provisional message for a container that is killed during a stop. requested is false if candor chose to stop.
func (t *TerminationLog) WriteStopping(programs, detail string, requested bool) {
	t.provisional.stopping = true
	now := text.TimeOfDay(time.Now())
	if requested {
		t.setActivity(fmt.Sprintf("stopping %s (asked at %s); the grace period is probably too short. The stop: %s", programs, now, detail))
	} else {
		t.setActivity(fmt.Sprintf("stopping %s (since %s), because %s", programs, now, detail))
	}
}

// WriteStopRefused writes the provisional message for a container that is killed after its server has refused to stop.
func (t *TerminationLog) WriteStopRefused(program string, quote database.Quote) {
	said := model.QuoteSentence(quote.Known)
	if t.quoteTail {
		said = model.QuoteSentence(quote.Redacted)
	}
	t.setActivity(fmt.Sprintf("stopping %s, which refused at %s because it could not save, so more time would not help.%s",
		program, text.TimeOfDay(time.Now()), strings.TrimSuffix(said, ".")))
}

func (t *TerminationLog) setActivity(activity string) {
	t.provisional.activity = activity
	t.write(t.provisional.String())
}

// SetProgram changes the program that the provisional message names. It is called when this candor's program, such as
// an entry point, has started a second candor, and that one reports the name of the database that it runs.
func (t *TerminationLog) SetProgram(program string) {
	t.provisional.program = program
	t.write(t.provisional.String())
}

// SetMemorySample puts the latest sample of memory use into the provisional message. It writes only if the text changes, since the
// program may be writing to the file too. It skips a file that can only be appended to, such as a pipe, which would get every sample.
func (t *TerminationLog) SetMemorySample(sample model.MemorySample, oomKillsCandor bool) {
	before := t.provisional.String()
	t.provisional.memory, t.provisional.oomKillsCandor = sample, oomKillsCandor
	if after := t.provisional.String(); after != before && !t.file.appendOnly.Load() {
		t.write(after)
	}
}

// WriteFinal replaces the provisional message with the container's real ending.
func (t *TerminationLog) WriteFinal(r model.EndingRecord) {
	r.Program = cmp.Or(r.Program, t.program)
	t.write(finalMessage(r, t.quoteTail))
}

// write replaces candor's message, and does not wait for the file.
func (t *TerminationLog) write(message string) {
	if !t.Enabled() {
		return
	}
	t.writer.Submit(func() {
		if err := t.writeFile(message); err != nil {
			t.reportError(err.Error())
		}
	})
}

// Written returns a channel that is closed once the last message is in the file, or nil if no write is pending.
func (t *TerminationLog) Written() <-chan struct{} { return t.writer.Idle() }

// Flush waits up to flushTimeout for the last message to be written.
func (t *TerminationLog) Flush() {
	if !background.WaitClosed(t.Written(), flushTimeout) {
		t.reportError("the write hangs")
	}
}

// reportError counts every failure, and logs the first.
func (t *TerminationLog) reportError(why string) {
	t.CountError()
	t.warnOnce.Do(func() {
		t.Log(model.Warn, "",
			fmt.Sprintf("cannot write the termination message to %s (%s); fix the path, or set --termination-log off", t.file.path, why))
	})
}
