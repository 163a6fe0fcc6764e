package datadir

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Setup follows the data directory in which one run may create a new database, and marks it while that set-up is unfinished.
type Setup struct {
	db        *database.Database
	mayMark   bool
	startedAt time.Time
	throwaway atomic.Bool

	mutex sync.Mutex
	path  string
	// wasEmpty and wasBare describe path before the start: it had no database, and it had no other files either.
	wasEmpty, wasBare bool
	marked            []string // each directory that has had this run's mark
	finished          bool
}

// OpenSetup reads the directory where a run's data is expected, before the start. Without mayMark, it is never written to.
func OpenSetup(path string, db *database.Database, mayMark bool) *Setup {
	s := &Setup{db: db, mayMark: mayMark, startedAt: time.Now(), path: path, wasEmpty: IsEmpty(path, db)}
	s.wasBare = s.wasEmpty && IsBare(path)
	return s
}

// Poll returns the directory if a set-up has written to it, or else "", and whether it has the mark. It also writes the mark when
// that is due. creators are the processes that were last seen to create a new database, such as initdb.
func (s *Setup) Poll(creators []model.Process) (written string, marked bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, creator := range creators {
		if !s.wasEmpty || IsEmpty(s.path, s.db) {
			s.followCreator(creator)
		}
	}
	marked = len(s.marked) > 0 && hasMark(s.path)
	touched := s.db.Setup != nil && !IsEmpty(s.path, s.db) || s.wasBare && !IsBare(s.path)
	switch {
	case !s.wasEmpty:
		return "", false
	case !touched:
		if marked {
			removeMark(s.path) // The set-up tool has failed and tidied up, and would refuse to try again beside the mark.
		}
		return "", false
	case !marked && len(creators) > 0 && s.mayMark && !s.finished && writeMark(s.path):
		filesystem := statfs(s.path).Type
		s.throwaway.Store(filesystem == unix.TMPFS_MAGIC || filesystem == unix.OVERLAYFS_SUPER_MAGIC)
		s.marked, marked = append(s.marked, s.path), true
	}
	return s.path, marked
}

// followCreator switches to the directory that a set-up tool is really filling, unless
// that had a database before the start: some scripts run the tool at every boot.
func (s *Setup) followCreator(creator model.Process) {
	const fileTimeResolution = time.Second
	dir := locate(s.db, creator, s.startedAt)
	var marker unix.Statx_t
	stat := func() error {
		return unix.Statx(unix.AT_FDCWD, filepath.Join(dir, s.db.DataMarker), 0, unix.STATX_BTIME|unix.STATX_MTIME, &marker)
	}
	if dir == "" || dir == s.path || asOwner(dir, stat) != nil {
		return
	}
	created := marker.Btime
	if marker.Mask&unix.STATX_BTIME == 0 {
		created = marker.Mtime
	}
	if s.startedAt.Sub(time.Unix(created.Sec, int64(created.Nsec))) < fileTimeResolution {
		if slices.Contains(s.marked, s.path) {
			removeMark(s.path) // The expected directory was only the parent of the real one.
		}
		s.path, s.wasEmpty, s.wasBare = dir, true, false
	}
}

// IsThrowaway reports whether the marked directory is on tmpfs or in the container's
// own layer, and so is meant to be lost. It does not block.
func (s *Setup) IsThrowaway() bool { return s.throwaway.Load() }

// Finish removes this run's marks, once its set-up is over.
func (s *Setup) Finish() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.finished = true
	for _, dir := range s.marked {
		removeMark(dir)
	}
}

// HasMarked reports whether this run has written a mark. If so, a mark in dir, which a server of this run uses,
// counts as the run's own and is removed with the others, since the entry point may have moved the data there.
func (s *Setup) HasMarked(dir string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case len(s.marked) == 0:
		return false
	case s.finished:
		removeMark(dir)
	case !slices.Contains(s.marked, dir):
		s.marked = append(s.marked, dir)
	}
	return true
}
