package database

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// Milestones is how a server's log tells of its start and its end. The lines are tied to the server's
// own prefix where they can be, since a client can make it print anything further on.
type Milestones struct {
	// Started is lines that it prints at every start that gets far. They show that this is where its log goes.
	Started Patterns
	// Stopping is lines with which it begins an orderly shutdown, and Stopped is those with which it ends.
	// A failed start may end with the same line, so that alone shows no clean shutdown.
	Stopping, Stopped Patterns
	// Aborted is lines after which its exit status will not be 0.
	Aborted Patterns
	// IsAnothers reports whether a line says that another process wrote it, where servers share one log.
	IsAnothers func(line string, own model.PID) bool
}

// Log is what the lines of one server add up to.
type Log struct {
	Started, Stopping bool
	// Shutdown is unknown unless the lines themselves say how it ended.
	Shutdown exitcode.Shutdown
}

// Phase is what is known of the server whose lines are read.
type Phase struct {
	PID model.PID
	// Started says that it is known to have, since a busy server's lines push the earlier ones out of what is kept.
	Started bool
	EndedAt time.Time // zero while it lives
}

// ReadLog follows one server through the lines since its birth.
func (s *Signs) ReadLog(lines []LogLine, life Phase) (log Log) {
	startedAlive := false // A filter that buffers passes all lines on after the end.
	for _, line := range lines {
		text, late := strings.ToLower(withoutColour(line.Text)), !life.EndedAt.IsZero() && line.At.After(life.EndedAt)
		switch {
		case life.PID != 0 && s.Milestones.IsAnothers != nil && s.Milestones.IsAnothers(text, life.PID):
		case s.Milestones.Started.match(text):
			if late && (startedAlive || log.Stopping) {
				log.Shutdown = cmp.Or(log.Shutdown, exitcode.ShutdownFailed) // This line is its successor's, so no more of its own will come.
				return log
			}
			log, startedAlive = Log{Started: true}, !late // Whatever came before was its predecessor's.
		case s.Milestones.Stopping.match(text):
			log.Stopping = true
		case s.Milestones.Aborted.match(text):
			log.Shutdown = exitcode.ShutdownFailed
		case s.Milestones.Stopped.match(text) && log.Shutdown == exitcode.ShutdownUnknown:
			log.Shutdown = exitcode.ShutdownFailed
			if log.Stopping || log.Started || life.Started {
				log.Shutdown = exitcode.ShutdownClean
			}
		}
	}
	return log
}

// EndsFatally reports whether the last lines are those of a server that has given up. It goes by the
// server's own words alone, since any command may print the C library's.
func (s *Signs) EndsFatally(lines []LogLine, end time.Time) bool {
	if shutdown := s.ReadLog(lines[max(0, len(lines)-mostLastLines):], Phase{}).Shutdown; shutdown != exitcode.ShutdownUnknown {
		return shutdown == exitcode.ShutdownFailed
	}
	return s.SaysFatal(lines, end)
}

const mostLastLines = 200

// SaysFatal is EndsFatally for a script that goes on. There a shutdown with no start proves nothing, as `mysqld --wsrep-recover` prints one.
func (s *Signs) SaysFatal(lines []LogLine, end time.Time) bool {
	return slices.ContainsFunc(s.lastWords(lines[max(0, len(lines)-mostLastLines):], Death{At: end}, false), func(e entry) bool {
		return !e.quoteOnly && (s.Dying.match(e.lower) || s.Milestones.Aborted.match(e.lower) || s.isOwnSign(e))
	})
}
