package datadir

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

// Setup is the data directory that one run may set up.
type Setup struct {
	db        *database.Database
	marks     bool
	startedAt time.Time
	throwaway atomic.Bool

	mutex sync.Mutex
	path  string
	// empty means that an entry point would have set it up at the start. It may still have held the likes of lost+found.
	empty, wasBare bool
	marked         []string // each directory that has had this run's mark
	finished       bool
}

// OpenSetup looks at the directory where a run's data is expected, before the start. With marks, a set-up gets its mark.
func OpenSetup(path string, db *database.Database, marks bool) *Setup {
	d := &Setup{db: db, marks: marks, startedAt: time.Now(), path: path, empty: IsEmpty(path, db)}
	d.wasBare = d.empty && IsBare(path)
	return d
}

// IsEmpty reports whether an entry point would set a directory up. Where nothing is known of its set-up, any entry counts as data.
func IsEmpty(path string, db *database.Database) bool {
	if db.Setup == nil {
		return IsBare(path)
	}
	return errors.Is(AsOwner(path, func() error { return unix.Stat(filepath.Join(path, db.Marker), new(unix.Stat_t)) }), fs.ErrNotExist)
}

// IsBare reports whether a directory is missing, or has only what a new volume may come with, and perhaps the mark.
func IsBare(path string) bool {
	const enough = 100
	dir, err := OpenDir(path)
	if err != nil {
		return !errors.Is(err, fs.ErrPermission)
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(enough)
	return !slices.ContainsFunc(names, func(name string) bool {
		return name != "lost+found" && name != MarkName && !strings.HasPrefix(name, ".")
	})
}

// Look returns the directory if a set-up has written to it, or else "", and whether it has the mark.
// creators are the processes that were last seen to create a new database.
func (d *Setup) Look(creators []model.Process) (written string, marked bool) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	for _, creator := range creators {
		if !d.empty || IsEmpty(d.path, d.db) {
			d.learnFrom(creator)
		}
	}
	marked = len(d.marked) > 0 && hasMark(d.path)
	switch touched := d.db.Setup != nil && !IsEmpty(d.path, d.db) || d.wasBare && !IsBare(d.path); {
	case !d.empty:
		return "", false
	case !touched:
		if marked {
			removeMark(d.path) // The tool has failed and tidied up, and would refuse to try again beside the mark.
		}
		return "", false
	case !marked && len(creators) > 0 && d.marks && !d.finished && writeMark(d.path):
		var filesystem unix.Statfs_t
		d.throwaway.Store(unix.Statfs(d.path, &filesystem) == nil && (filesystem.Type == unix.TMPFS_MAGIC || filesystem.Type == unix.OVERLAYFS_SUPER_MAGIC))
		d.marked, marked = append(d.marked, d.path), true
	}
	return d.path, marked
}

// learnFrom moves to the directory that a process is filling, unless that held a database before the start.
func (d *Setup) learnFrom(creator model.Process) {
	const coarseness = time.Second // of a file's times
	dir := Locate(d.db, creator, d.startedAt)
	var marker unix.Statx_t
	stat := func() error {
		return unix.Statx(unix.AT_FDCWD, filepath.Join(dir, d.db.Marker), 0, unix.STATX_BTIME|unix.STATX_MTIME, &marker)
	}
	if dir == "" || dir == d.path || AsOwner(dir, stat) != nil {
		return
	}
	born := marker.Btime
	if marker.Mask&unix.STATX_BTIME == 0 {
		born = marker.Mtime
	}
	if d.startedAt.Sub(time.Unix(born.Sec, int64(born.Nsec))) < coarseness {
		if slices.Contains(d.marked, d.path) {
			removeMark(d.path) // It was only the parent.
		}
		d.path, d.empty, d.wasBare = dir, true, false
	}
}

// IsThrowaway reports whether the marked directory is on tmpfs or in the container's own layer, and so is meant to be lost. It does not block.
func (d *Setup) IsThrowaway() bool { return d.throwaway.Load() }

// Finish takes this run's mark away, as its set-up is over.
func (d *Setup) Finish() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.finished = true
	for _, dir := range d.marked {
		removeMark(dir)
	}
}

// HasMarked reports whether any mark in the directory of one of the run's servers is the run's own. Its script may have moved it there.
func (d *Setup) HasMarked(dir string) bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	switch {
	case len(d.marked) == 0:
		return false
	case d.finished:
		removeMark(dir)
	case !slices.Contains(d.marked, dir):
		d.marked = append(d.marked, dir)
	}
	return true
}

// OLD PACKAGE COMMENT, to be folded in:
// Package inspect follows a first boot in the data directory, and keeps there the mark of a set-up
// that has not finished. Any call may hang with a volume, so none belongs on the loop.
