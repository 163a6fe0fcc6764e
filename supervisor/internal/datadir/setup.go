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

// Setup follows the data directory in which one start of a program may run a set-up: an entry point's creation of a new database.
// Until that finishes, it keeps the set-up marker file (candor-setup-unfinished) there, so that a later start can refuse partial data.
type Setup struct {
	db             *database.Database
	mayWriteMarker bool
	startedAt      time.Time
	throwaway      atomic.Bool // see IsThrowaway

	mutex sync.Mutex
	path  string
	// wasEmpty and wasBare describe path before the start: it had no database, and it had no other files either.
	wasEmpty, wasBare bool
	markerDirs        []string // each directory that has had this run's marker file
	finished          bool     // Finish has been called
}

// OpenSetup notes, before a run (one start of a program), whether the expected data directory at path is empty. The returned Setup writes
// the marker file only if mayWriteMarker is true.
func OpenSetup(path string, db *database.Database, mayWriteMarker bool) *Setup {
	s := &Setup{db: db, mayWriteMarker: mayWriteMarker, startedAt: time.Now(), path: path, wasEmpty: HasNoDatabase(path, db)}
	s.wasBare = s.wasEmpty && IsBare(path)
	return s
}

// Poll returns the directory if a set-up has written to it, or else "", and whether the marker file is there. It writes that file
// once a creator has begun to fill the directory. creators are the processes last seen to create a new database, such as initdb.
func (s *Setup) Poll(creators []model.Process) (written string, marked bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, creator := range creators {
		if !s.wasEmpty || HasNoDatabase(s.path, s.db) {
			s.followCreator(creator)
		}
	}
	marked = len(s.markerDirs) > 0 && hasSetupMarker(s.path)
	touched := s.db.Setup != nil && !HasNoDatabase(s.path, s.db) || s.wasBare && !IsBare(s.path)
	switch {
	case !s.wasEmpty:
		return "", false
	case !touched:
		if marked {
			removeSetupMarker(s.path) // A failed initdb has removed its files, and would refuse to retry in a non-empty directory.
		}
		return "", false
	case !marked && len(creators) > 0 && s.mayWriteMarker && !s.finished && writeSetupMarker(s.path):
		filesystem := statfs(s.path).Type
		s.throwaway.Store(filesystem == unix.TMPFS_MAGIC || filesystem == unix.OVERLAYFS_SUPER_MAGIC)
		s.markerDirs, marked = append(s.markerDirs, s.path), true
	}
	return s.path, marked
}

// followCreator switches s.path to the directory that a creator such as initdb is really filling, unless
// that had a database before the start: some entry points run the creator at every start.
func (s *Setup) followCreator(creator model.Process) {
	const fileTimeResolution = time.Second
	dir := locate(s.db, creator, s.startedAt)
	var dataMarker unix.Statx_t
	stat := func() error {
		return unix.Statx(unix.AT_FDCWD, filepath.Join(dir, s.db.DataMarker), 0, unix.STATX_BTIME|unix.STATX_MTIME, &dataMarker)
	}
	if dir == "" || dir == s.path || asOwner(dir, stat) != nil {
		return
	}
	created := dataMarker.Btime
	if dataMarker.Mask&unix.STATX_BTIME == 0 {
		created = dataMarker.Mtime
	}
	if s.startedAt.Sub(time.Unix(created.Sec, int64(created.Nsec))) < fileTimeResolution {
		if slices.Contains(s.markerDirs, s.path) {
			removeSetupMarker(s.path) // The expected directory was only the parent of the real one.
		}
		s.path, s.wasEmpty, s.wasBare = dir, true, false
	}
}

// IsThrowaway reports whether the marker file went to tmpfs or to the container's
// own overlay layer, where data is meant to be lost. It does not block.
func (s *Setup) IsThrowaway() bool { return s.throwaway.Load() }

// Finish removes this run's marker files, once its set-up is over.
func (s *Setup) Finish() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.finished = true
	for _, dir := range s.markerDirs {
		removeSetupMarker(dir)
	}
}

// ClaimMarkerIn reports whether this run has written a marker file. dir is the data directory of the run's server. If the run has written a
// marker file anywhere, a marker file in dir counts as the run's own, since the entry point may have moved the data there. That file is
// removed by Finish, or at once if Finish has been called.
func (s *Setup) ClaimMarkerIn(dir string) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case len(s.markerDirs) == 0:
		return false
	case s.finished:
		removeSetupMarker(dir)
	case !slices.Contains(s.markerDirs, dir):
		s.markerDirs = append(s.markerDirs, dir)
	}
	return true
}
