package datadir

import (
	"cmp"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

// Dir is a program's data directory. It may be used from any goroutine.
type Dir struct {
	Patient background.Patient
	path    atomic.Pointer[string]
}

// Learn takes the directory's path, from the settings or from the server.
func (d *Dir) Learn(path string) { d.path.Store(&path) }

// Path is empty until one is known.
func (d *Dir) Path() string { return *cmp.Or(d.path.Load(), new("")) }

// Stat returns the state of the directory and its volume, or nil if it is not there or does not answer in time.
func (d *Dir) Stat(timeout time.Duration) *model.Volume {
	if d.Path() == "" {
		return nil
	}
	volume, _ := background.Within(&d.Patient, timeout, func() *model.Volume { return ReadVolume(d.Path()) })
	return volume
}

// ReadVolume returns the state of a directory and its file system, or nil.
func ReadVolume(dir string) *model.Volume {
	var system unix.Statfs_t
	var file unix.Stat_t
	if dir == "" || unix.Statfs(dir, &system) != nil || unix.Stat(dir, &file) != nil {
		return nil
	}
	return &model.Volume{
		// The blocks that are kept for root are not free for a database.
		Dir: dir, Free: system.Bavail * uint64(system.Frsize), Size: system.Blocks * uint64(system.Frsize),
		NoInodes: system.Files > 0 && system.Ffree == 0, ReadOnly: system.Flags&unix.ST_RDONLY != 0,
		Owner: file.Uid, Mode: file.Mode & 0o777,
	}
}

// OLD PACKAGE COMMENT, to be folded in:
// Package evidence reads what a server's files say about a failure: the state of
// its volume, and the end of its log. Any of that may hang with the volume.
