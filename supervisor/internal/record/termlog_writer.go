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

// termlogGrace is the longest that a start or an exit waits for the file.
const termlogGrace = time.Second

// TerminationLogOptions is what a Writer needs from its owner.
type TerminationLogOptions struct {
	// Path is the setting: a file, empty for the default one, or model.Off.
	Path string
	// Program stands for the container, where an ending is no one program's.
	Program string
	// QuoteTail lets the server's own words into the message.
	QuoteTail  bool
	Runner     background.Runner
	Log        func(level model.Level, program, text string)
	CountError func()
}

// TerminationLog keeps the termination message up to date in the background. Kubernetes may kill candor
// along with the database, so the file always holds a text that is true if no other follows.
type TerminationLog struct {
	options  TerminationLogOptions
	path     string             // empty if there is no file to write
	write    func(string) error // may hang
	appends  func() bool
	latest   background.Latest
	complain sync.Once
	note     advanceNote
}

// NewTerminationLog returns a writer that has written nothing yet. The default file counts only where it exists.
func NewTerminationLog(options TerminationLogOptions) *TerminationLog {
	path := cmp.Or(options.Path, model.DefaultTerminationLog)
	if path == model.Off || options.Path == "" && !exists(path) {
		path = ""
	}
	file := &termlogFile{Path: path}
	return &TerminationLog{options: options, path: path, write: file.Write, appends: file.appends.Load, latest: background.Latest{Runner: options.Runner}, note: advanceNote{program: options.Program}}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Enabled reports whether there is a file to write.
func (w *TerminationLog) Enabled() bool { return w.path != "" }

// Running writes the text for a container that is killed while these programs run.
func (w *TerminationLog) Running(programs string) {
	w.note.stopping = false
	w.inAdvance(fmt.Sprintf("running %s (since %s)", programs, text.Clock(time.Now())))
}

// StandsFor names the program that a kill would now be put down to: a nested candor's, in place of its wrapper.
func (w *TerminationLog) StandsFor(program string) {
	w.note.program = program
	w.Write(w.note.String())
}

// Stopping writes the text for a container that is killed during a stop, which was requested or is candor's own.
func (w *TerminationLog) Stopping(programs, detail string, requested bool) {
	w.note.stopping = true
	now := text.Clock(time.Now())
	if requested {
		w.inAdvance(fmt.Sprintf("stopping %s (asked at %s); the grace period is probably too short. The stop: %s", programs, now, detail))
	} else {
		w.inAdvance(fmt.Sprintf("stopping %s (since %s), because %s", programs, now, detail))
	}
}

// StopRefused writes the text for a container that is killed after its server has declined to stop.
func (w *TerminationLog) StopRefused(program string, quote database.Quote) {
	said := model.QuoteSentence(quote.Known)
	if w.options.QuoteTail {
		said = model.QuoteSentence(quote.Redacted)
	}
	w.inAdvance(fmt.Sprintf("stopping %s, which refused at %s because it could not save, so more time would not help.%s",
		program, text.Clock(time.Now()), strings.TrimSuffix(said, ".")))
}

func (w *TerminationLog) inAdvance(doing string) {
	w.note.doing = doing
	w.Write(w.note.String())
}

// Sampled puts the latest memory sample into the text, if it bears on a kill.
// Otherwise the file is left alone, since the program may be writing to it too. So is one that would grow with every sample.
func (w *TerminationLog) Sampled(sample model.MemorySample, killedTogether bool) {
	before := w.note.String()
	w.note.memory, w.note.killedTogether = sample, killedTogether
	if text := w.note.String(); text != before && !w.appends() {
		w.Write(text)
	}
}

// Ended writes the container's ending.
func (w *TerminationLog) Ended(r model.EndingRecord) {
	r.Program = cmp.Or(r.Program, w.options.Program)
	w.Write(message(r, w.options.QuoteTail))
}

// Write replaces candor's message, and does not wait for the file.
func (w *TerminationLog) Write(message string) {
	if !w.Enabled() {
		return
	}
	w.latest.Submit(func() {
		if err := w.write(message); err != nil {
			w.failed(err.Error())
		}
	})
}

// Written returns a channel for [background.Await], which is closed once the last message is in the file.
func (w *TerminationLog) Written() <-chan struct{} { return w.latest.Idle() }

// Flush waits for the last message, but not for a volume that hangs.
func (w *TerminationLog) Flush() {
	if !background.Await(w.Written(), termlogGrace) {
		w.failed("the write hangs")
	}
}

// failed counts every failure, and logs the first.
func (w *TerminationLog) failed(why string) {
	w.options.CountError()
	w.complain.Do(func() {
		w.options.Log(model.Warn, "", fmt.Sprintf("cannot write the termination message to %s (%s); fix the path, or set --termination-log off", w.path, why))
	})
}
