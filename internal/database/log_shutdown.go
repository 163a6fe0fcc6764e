package database

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/model"
)

// Milestones are the lines with which a server logs its start and its end. Include the server's own prefix
// in a pattern where possible, since a client can make the server print anything further on in a line.
type Milestones struct {
	// Started matches lines that every successful start prints. Finding one also shows that candor can see the server's log.
	Started Patterns
	// Stopping matches lines with which an orderly shutdown begins.
	Stopping Patterns
	// Stopped matches lines with which a shutdown ends. Postgres ends a failed start with the same line, so one alone proves nothing.
	Stopped Patterns
	// Aborted matches lines after which the server's exit status will not be 0.
	Aborted Patterns
	// IsFromOtherProcess reports whether a line names another writer than the server, for processes that share one log.
	IsFromOtherProcess func(line string, server model.PID) bool
}

// LogSummary is which milestones the log of one server shows.
type LogSummary struct {
	Started, Stopping bool
	// Shutdown is unknown unless the lines themselves say how the server ended.
	Shutdown exitcode.Shutdown
}

// ServerState is what the caller already knows of the server whose log is read.
type ServerState struct {
	PID model.PID
	// Started says that the server is known to have started. A busy server's output pushes that line out of what is kept.
	Started bool
	EndedAt time.Time // zero while the server runs
}

// Summarise finds one server's milestones in the lines since its process began, and skips those of the servers before and after it.
func (r *LogRules) Summarise(lines []LogLine, server ServerState) (summary LogSummary) {
	// A log filter that buffers passes all lines on after the server's end, so a late start line alone is not the next server's.
	startedBeforeEnd := false
	milestones := &r.Milestones
	for _, line := range lines {
		lower := strings.ToLower(withoutColour(line.Text))
		switch {
		case server.PID != 0 && milestones.IsFromOtherProcess != nil && milestones.IsFromOtherProcess(lower, server.PID):
		case milestones.Started.match(lower):
			afterEnd := !server.EndedAt.IsZero() && line.At.After(server.EndedAt)
			if afterEnd && (startedBeforeEnd || summary.Stopping) {
				// The next server has started, so no more lines of this one will come.
				summary.Shutdown = cmp.Or(summary.Shutdown, exitcode.ShutdownFailed)
				return summary
			}
			summary, startedBeforeEnd = LogSummary{Started: true}, !afterEnd // Any earlier milestones were the previous server's.
		case milestones.Stopping.match(lower):
			summary.Stopping = true
		case milestones.Aborted.match(lower):
			summary.Shutdown = exitcode.ShutdownFailed
		case milestones.Stopped.match(lower) && summary.Shutdown == exitcode.ShutdownUnknown:
			summary.Shutdown = exitcode.ShutdownFailed
			if summary.Stopping || summary.Started || server.Started {
				summary.Shutdown = exitcode.ShutdownClean
			}
		}
	}
	return summary
}

// EndsFatally reports whether the output ends like that of a failed server: with a failed shutdown, or else a fatal line.
func (r *LogRules) EndsFatally(lines []LogLine, end time.Time) bool {
	if shutdown := r.Summarise(newestLines(lines), ServerState{}).Shutdown; shutdown != exitcode.ShutdownUnknown {
		return shutdown == exitcode.ShutdownFailed
	}
	return r.HasFatalLine(lines, end)
}

// HasFatalLine reports whether the server printed a fatal line shortly before end. Only the server's own patterns count, since any
// command may print the C library's errors. A shutdown with no start does not count, as `mysqld --wsrep-recover` prints one.
func (r *LogRules) HasFatalLine(lines []LogLine, end time.Time) bool {
	return slices.ContainsFunc(r.lastEntries(newestLines(lines), Failure{At: end}, false), func(e entry) bool {
		return !e.quoteOnly && (r.Fatal.match(e.lower) || r.Milestones.Aborted.match(e.lower) || r.namesCause(e))
	})
}

// newestLines bounds the work of matching, which an ending has to wait for.
func newestLines(lines []LogLine) []LogLine {
	const maxLines = 200
	return lines[max(0, len(lines)-maxLines):]
}

// FindStopRefusal returns the last line in which the server declined to stop, or "".
func (r *LogRules) FindStopRefusal(lines []LogLine) string {
	for _, line := range slices.Backward(lines) {
		if r.RefusesStop.match(strings.ToLower(line.Text)) {
			return line.Text
		}
	}
	return ""
}
