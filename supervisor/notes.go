package supervisor

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/human"
	"github.com/candor-init/candor/internal/lifecycle"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/termlog"
)

const (
	noteGrace     = time.Second
	noteHeadStart = 20 * time.Millisecond
)

// notes is the termination message. Kubernetes may kill candor along with the
// database, so the file always holds a text that is true if no other follows.
type notes struct {
	scribe
	path       string
	file       termlog.File // only the scribe uses it
	complained sync.Once
}

// existing resolves a path setting whose default counts only if it exists.
func existing(setting, fallback string) string {
	if setting == model.Off {
		return ""
	}
	if setting != "" {
		return setting
	}
	if _, err := os.Stat(fallback); err != nil {
		return ""
	}
	return fallback
}

func (l *loop) openNotes() {
	l.notes.path = existing(l.cfg.TerminationLog, model.DefaultTerminationLog)
	l.notes.file.Path = l.notes.path
	l.noteRunning()
	l.awaitNote() // the program may write to the file at once
}

func (l *loop) noteRunning() {
	l.noteInAdvance(fmt.Sprintf("running %s (since %s); probably out of memory, where the kernel kills the whole container. Run candor why in the next one",
		l.mainNames(), human.Clock(time.Now())))
}

func (l *loop) noteStopping(e lifecycle.Stopping) {
	now := human.Clock(time.Now())
	if e.Requested {
		l.noteInAdvance(fmt.Sprintf("stopping %s (asked at %s); the grace period is probably too short. The stop: %s", l.mainNames(), now, e.Detail))
	} else {
		l.noteInAdvance(fmt.Sprintf("stopping %s (since %s), because %s", l.mainNames(), now, e.Detail))
	}
}

func (l *loop) noteInAdvance(doing string) {
	l.note(human.Line("candor: unreported: killed with no chance to report while "+doing+".", 1000))
}

func (l *loop) mainNames() string {
	var names []string
	for _, p := range l.cfg.Programs {
		if p.Main {
			names = append(names, p.Name)
		}
	}
	if len(names) == 0 || len(names) > 3 {
		return human.Count(len(l.programs), "program")
	}
	return strings.Join(names, ", ")
}

func (l *loop) note(message string) {
	if l.notes.path == "" {
		return
	}
	l.notes.submit(l, func() {
		if err := l.notes.file.Write(message); err != nil {
			l.noteFailed(err.Error())
		}
	})
}

func (l *loop) awaitNote() {
	if !await(l.notes.written, noteGrace) {
		l.noteFailed("the write hangs")
	}
}

func (l *loop) noteFailed(why string) {
	l.board.Errors[status.TerminationLogErrors].Add(1)
	l.notes.complained.Do(func() {
		l.log.Print(model.Warn, "", fmt.Sprintf("cannot write the termination message to %s (%s); fix the path, or set --termination-log off", l.notes.path, why))
	})
}
