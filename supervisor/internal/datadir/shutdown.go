package datadir

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/candor-init/candor/exitcode"
	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// ShutdownEvidence tells from a database's log, pid file and control file whether one server process shut down cleanly, for kernels
// that do not give its exit status. It may be used from any goroutine, and any call may block on a hung volume.
type ShutdownEvidence struct {
	// LogRules recognises the log lines of a start and of a shutdown.
	LogRules  *database.LogRules
	PID       model.PID
	StartedAt time.Time
	// Output returns what the program has printed since a time.
	Output func(since time.Time) []database.LogLine
	// LogFile is read only past the size that it had at the first call of SummariseLog. Its timestamps are too coarse to tell this server's
	// lines from those of a server that ran just before.
	LogFile ServerLog
	// PostgresDir is the data directory if the server is a Postgres, and otherwise empty.
	PostgresDir string
	// PIDFile is a file that the server may remove as it shuts down. RemovesPIDFile means that a clean shutdown always does.
	PIDFile        string
	RemovesPIDFile bool

	skipExistingLog sync.Once
	// sawLog and sawPIDFile mean that the log line that announces the server's start, and the pid file, were seen while the server lived.
	// Only then does a missing shutdown line, or a missing pid file, show anything.
	sawLog, sawPIDFile atomic.Bool
}

// NoteWorkingSources sets sawLog and sawPIDFile if the log and the pid file can be seen. It must be called while the server lives.
func (s *ShutdownEvidence) NoteWorkingSources() {
	if _, err := os.Stat(s.PIDFile); err == nil {
		s.sawPIDFile.Store(true)
	}
	// The server may have logged its start before candor found it. SummariseLog skips such lines of the file, so select them by timestamp.
	earlier := s.LogFile.LinesSince(s.StartedAt)
	if s.SummariseLog(s.StartedAt, time.Time{}).Started || s.LogRules.Summarise(earlier, database.ServerState{PID: s.PID}) == (database.LogSummary{Started: true}) {
		s.sawLog.Store(true)
	}
}

// SummariseLog returns what the server's output since a time, or else its log file, says of its start and shutdown.
// endedAt is the zero time while the server lives.
func (s *ShutdownEvidence) SummariseLog(since, endedAt time.Time) database.LogSummary {
	s.skipExistingLog.Do(s.LogFile.SkipExisting)
	phase := database.ServerState{PID: s.PID, Started: s.sawLog.Load(), EndedAt: endedAt}
	printed, inFile := s.LogRules.Summarise(s.Output(since), phase), s.LogRules.Summarise(s.LogFile.Lines(), phase)
	onlyFileKnows := printed.Shutdown == exitcode.ShutdownUnknown && inFile.Shutdown != exitcode.ShutdownUnknown
	if printed == (database.LogSummary{}) || onlyFileKnows {
		return inFile
	}
	return printed
}

// IsShuttingDown reports whether the server has logged since a time that it is shutting down, or its postmaster.pid says so.
func (s *ShutdownEvidence) IsShuttingDown(since time.Time) bool {
	if s.SummariseLog(since, time.Time{}).Stopping {
		return true
	}
	return s.PostgresDir != "" && strings.Contains(linux.ReadTail(filepath.Join(s.PostgresDir, "postmaster.pid"), 0, 4096), "\nstopping")
}

// FromFiles returns what the pid file or Postgres's control file shows of the shutdown.
// It must be called as soon as the server has ended, before a script around it removes the pid file or starts another server.
func (s *ShutdownEvidence) FromFiles() exitcode.Shutdown {
	if s.PostgresDir != "" {
		return s.inControlFile() // The pid file shows nothing: Postgres removes it after a PANIC too.
	}
	switch _, err := os.Stat(s.PIDFile); {
	case !s.sawPIDFile.Load():
	case errors.Is(err, fs.ErrNotExist):
		return exitcode.ShutdownClean
	case err == nil && s.RemovesPIDFile:
		return exitcode.ShutdownFailed
	}
	return exitcode.ShutdownUnknown
}

// inControlFile reads the cluster's state in Postgres's pg_control, where it follows the system identifier and two version numbers.
func (s *ShutdownEvidence) inControlFile() exitcode.Shutdown {
	const stateOffset, shutDown, shutDownInRecovery = 16, 1, 2
	path := filepath.Join(s.PostgresDir, "global", "pg_control")
	info, err := os.Stat(path)
	if err != nil || info.ModTime().Before(s.StartedAt) {
		return exitcode.ShutdownUnknown // The file was last written by an earlier server.
	}
	if content := linux.ReadTail(path, 0, info.Size()); len(content) >= stateOffset+4 {
		if state := binary.NativeEndian.Uint32([]byte(content[stateOffset:])); state == shutDown || state == shutDownInRecovery {
			return exitcode.ShutdownClean
		}
	}
	return exitcode.ShutdownFailed
}

// Decide returns how the server shut down, from its log and from inFiles, which is what FromFiles returned when the server ended.
// final means that no log line that arrives later can change the result.
func (s *ShutdownEvidence) Decide(inFiles exitcode.Shutdown, endedAt time.Time) (shutdown exitcode.Shutdown, final bool) {
	switch log := s.SummariseLog(s.StartedAt, endedAt); {
	case log.Shutdown != exitcode.ShutdownUnknown:
		return log.Shutdown, true
	case !log.Started && !s.sawLog.Load(), s.LogFile.rotated():
		return inFiles, inFiles == exitcode.ShutdownClean
	case inFiles == exitcode.ShutdownClean && (log.Stopping || s.PostgresDir != ""):
		// A missing pid file counts only if the server logged that it was stopping, since a script may have removed the file.
		return inFiles, false
	}
	return exitcode.ShutdownFailed, false
}
