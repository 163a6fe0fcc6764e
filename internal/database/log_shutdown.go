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
	// Stopped matches lines with which a shutdown ends. Postgres prints "database system is shut down" after a failed start too,
	// so a match shows a clean shutdown only if the server had started or begun to stop.
	Stopped Patterns
	// Aborted matches lines after which the server's exit status will not be 0.
	Aborted Patterns
	// IsFromOtherProcess reports whether a line bears another pid than the server's, for processes that share one log. It may be nil.
	IsFromOtherProcess func(line string, server model.PID) bool
}

// LogSummary says which [Milestones] the log of one server process shows.
type LogSummary struct {
	Started, Stopping bool
	// Shutdown is unknown unless the lines themselves say how the server ended.
	Shutdown exitcode.Shutdown
}

// ServerState is what the caller already knows of the server whose log is read.
type ServerState struct {
	PID model.PID
	// Started says that the server is known to have started. Its log may not show that, since only the newest lines are kept.
	Started bool
	EndedAt time.Time // zero while the server runs
}

// Summarise finds one server's milestones in the lines since its process began, and skips those of the servers before and after it.
func (r *LogRules) Summarise(lines []LogLine, server ServerState) (summary LogSummary) {
	// If the output goes through a pipe to a program that buffers, such as sed, even this server's Started line may arrive after
	// server.EndedAt. So such a late line is taken for a restarted server's only if this server's start or stop has already been seen.
	startedBeforeEnd := false
	milestones := &r.Milestones
	for _, line := range lines {
		lower := strings.ToLower(withoutColour(line.Text))
		switch {
		case server.PID != 0 && milestones.IsFromOtherProcess != nil && milestones.IsFromOtherProcess(lower, server.PID):
		case milestones.Started.match(lower):
			afterEnd := !server.EndedAt.IsZero() && line.At.After(server.EndedAt)
			if afterEnd && (startedBeforeEnd || summary.Stopping) {
				// The next server has started. If this one has not logged a shutdown by now, it never will, and so has failed.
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

// HasFatalLine reports whether the server printed a fatal line shortly before end. Only this database's own patterns count, since any
// command in a script may print "permission denied". Unlike EndsFatally, it does not treat a Stopped line with no Started line
// as a failure, because a successful `mysqld --wsrep-recover` logs exactly that.
func (r *LogRules) HasFatalLine(lines []LogLine, end time.Time) bool {
	return slices.ContainsFunc(r.lastEntries(newestLines(lines), Failure{At: end}, false), func(e entry) bool {
		return !e.quoteOnly && (r.Fatal.match(e.lower) || r.Milestones.Aborted.match(e.lower) || r.namesCause(e))
	})
}

// newestLines keeps only the last lines, to limit the time spent matching patterns, which delays the report of how a server ended.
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
