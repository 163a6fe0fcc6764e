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

// ShutdownEvidence gathers a database's own evidence of how one server process ends, for kernels that do not
// give its exit status. It may be used from any goroutine, and any call may hang with a volume.
type ShutdownEvidence struct {
	Signs *database.Signs
	PID   model.PID
	Born  time.Time
	// Output returns what the program has printed since a time.
	Output func(since time.Time) []database.LogLine
	// LogFile is read from where it ended at the first call, as its stamps are too coarse to tell one server from the next.
	LogFile ServerLog
	// PostgresDir is the data directory of a Postgres.
	PostgresDir string
	// PIDFile is a file that the server may remove as it shuts down. With RemovesPIDFile it always does.
	PIDFile        string
	RemovesPIDFile bool

	marked sync.Once
	// A source that says nothing counts against the server only if it was seen to work.
	sawLog, sawPIDFile atomic.Bool
}

// Verify looks at the sources while the server lives.
func (s *ShutdownEvidence) Verify() {
	if _, err := os.Stat(s.PIDFile); err == nil {
		s.sawPIDFile.Store(true)
	}
	// The server may have started before it was found, and so before the mark.
	earlier := s.LogFile.LinesSince(s.Born)
	if s.Log(s.Born, time.Time{}).Started || s.Signs.ReadLog(earlier, database.Phase{PID: s.PID}) == (database.Log{Started: true}) {
		s.sawLog.Store(true)
	}
}

// Log reads the server's lines since a time. endedAt is the zero time while it lives.
func (s *ShutdownEvidence) Log(since, endedAt time.Time) database.Log {
	s.marked.Do(s.LogFile.Mark)
	life := database.Phase{PID: s.PID, Started: s.sawLog.Load(), EndedAt: endedAt}
	printed, inFile := s.Signs.ReadLog(s.Output(since), life), s.Signs.ReadLog(s.LogFile.Lines(), life)
	if printed == (database.Log{}) || printed.Shutdown == exitcode.ShutdownUnknown && inFile.Shutdown != exitcode.ShutdownUnknown {
		return inFile
	}
	return printed
}

// IsShuttingDown reports whether the server has said so since a time.
func (s *ShutdownEvidence) IsShuttingDown(since time.Time) bool {
	return s.Log(since, time.Time{}).Stopping || s.PostgresDir != "" && strings.Contains(linux.ReadEnd(filepath.Join(s.PostgresDir, "postmaster.pid"), 0, 4096), "\nstopping")
}

// InFiles returns what the files show. It has to be asked at once, before a wrapper tidies up or starts another server.
func (s *ShutdownEvidence) InFiles() exitcode.Shutdown {
	if s.PostgresDir != "" {
		return s.inControlFile() // Postgres removes its pid file after a PANIC too.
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

// inControlFile reads the cluster's state, which follows the system's identifier and two version numbers.
func (s *ShutdownEvidence) inControlFile() exitcode.Shutdown {
	const stateOffset, shutDown, shutDownInRecovery = 16, 1, 2
	path := filepath.Join(s.PostgresDir, "global", "pg_control")
	info, err := os.Stat(path)
	if err != nil || info.ModTime().Before(s.Born) {
		return exitcode.ShutdownUnknown // It tells of an earlier server.
	}
	if content := linux.ReadEnd(path, 0, info.Size()); len(content) >= stateOffset+4 {
		if state := binary.NativeEndian.Uint32([]byte(content[stateOffset:])); state == shutDown || state == shutDownInRecovery {
			return exitcode.ShutdownClean
		}
	}
	return exitcode.ShutdownFailed
}

// Weigh puts the log together with what the files showed. final means that no later line can change the result.
func (s *ShutdownEvidence) Weigh(inFiles exitcode.Shutdown, endedAt time.Time) (shutdown exitcode.Shutdown, final bool) {
	switch log := s.Log(s.Born, endedAt); {
	case log.Shutdown != exitcode.ShutdownUnknown:
		return log.Shutdown, true
	case !log.Started && !s.sawLog.Load(), s.LogFile.Moved():
		return inFiles, inFiles == exitcode.ShutdownClean
	case inFiles == exitcode.ShutdownClean && (log.Stopping || s.PostgresDir != ""): // Else a wrapper may have removed the pid file.
		return inFiles, false
	}
	return exitcode.ShutdownFailed, false
}
