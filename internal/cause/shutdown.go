package cause

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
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
}

// Log is what the lines of one server add up to.
type Log struct {
	Started, Stopping bool
	// Shutdown is unknown unless the lines themselves say how it ended.
	Shutdown exitcode.Shutdown
}

// ReadLog follows one server through the lines since its birth. endedAt is the zero time while it lives.
// started says that it is known to have, since a busy server's lines push the earlier ones out of what is kept.
func (s *Signs) ReadLog(lines []Line, started bool, endedAt time.Time) (log Log) {
	for _, line := range lines {
		switch text := strings.ToLower(withoutColour(line.Text)); {
		case s.Milestones.Started.match(text):
			if (log.Started || started) && !endedAt.IsZero() && line.At.After(endedAt) {
				log.Shutdown = cmp.Or(log.Shutdown, exitcode.ShutdownFailed) // This line is its successor's, so no more of its own will come.
				return log
			}
			log = Log{Started: true} // Whatever came before was its predecessor's, and late.
		case s.Milestones.Stopping.match(text):
			log.Stopping = true
		case s.Milestones.Aborted.match(text):
			log.Shutdown = exitcode.ShutdownFailed
		case s.Milestones.Stopped.match(text) && log.Shutdown == exitcode.ShutdownUnknown:
			log.Shutdown = exitcode.ShutdownFailed
			if log.Stopping || log.Started || started {
				log.Shutdown = exitcode.ShutdownClean
			}
		}
	}
	return log
}

// EndsFatally reports whether the last lines are those of a server that has given up. It goes by the
// server's own words alone, since any command may print the C library's.
func (s *Signs) EndsFatally(lines []Line, end time.Time) bool {
	const most = 200
	lines = lines[max(0, len(lines)-most):]
	if shutdown := s.ReadLog(lines, false, time.Time{}).Shutdown; shutdown != exitcode.ShutdownUnknown {
		return shutdown == exitcode.ShutdownFailed
	}
	return slices.ContainsFunc(s.lastWords(lines, Death{At: end}), func(e entry) bool {
		return !e.quoteOnly && (s.Dying.match(e.lower) || slices.ContainsFunc(s.Causes, func(sign Sign) bool { return sign.Lines.match(e.lower) }))
	})
}
