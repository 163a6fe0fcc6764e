package datadir

import (
	"cmp"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/background"
	"github.com/candor-init/candor/internal/model"
)

// Dir is the path of a program's data directory, which may become known only while it runs. It may be used from any goroutine.
type Dir struct {
	// Reader runs the reads of the directory one at a time, so that a hung volume blocks only one thread.
	Reader background.SerialCaller
	path   atomic.Pointer[string]
}

// SetPath records the directory's path, which comes from the settings or from the running server.
func (d *Dir) SetPath(path string) { d.path.Store(&path) }

// Path returns the path, or "" until one is known.
func (d *Dir) Path() string { return *cmp.Or(d.path.Load(), new("")) }

// Stat returns the state of the directory and its volume, or nil if the directory is missing or the timeout passes.
func (d *Dir) Stat(timeout time.Duration) *model.Volume {
	if d.Path() == "" {
		return nil
	}
	volume, _ := background.CallWithTimeout(&d.Reader, timeout, func() *model.Volume { return ReadVolume(d.Path()) })
	return volume
}

// ReadVolume returns the state of a directory and its file system, or nil if either cannot be read.
func ReadVolume(dir string) *model.Volume {
	var system unix.Statfs_t
	var file unix.Stat_t
	if dir == "" || unix.Statfs(dir, &system) != nil || unix.Stat(dir, &file) != nil {
		return nil
	}
	return &model.Volume{
		// Bavail leaves out the blocks that are reserved for root, which a database cannot use.
		Dir: dir, Free: system.Bavail * uint64(system.Frsize), Size: system.Blocks * uint64(system.Frsize),
		NoInodes: system.Files > 0 && system.Ffree == 0, ReadOnly: system.Flags&unix.ST_RDONLY != 0,
		Owner: file.Uid, Mode: file.Mode & 0o777,
	}
}

// statfs describes the file system that path is on. It returns the zero value on an error.
func statfs(path string) (filesystem unix.Statfs_t) {
	_ = unix.Statfs(path, &filesystem)
	return filesystem
}

func isReadOnly(dir string) bool { return statfs(dir).Flags&unix.ST_RDONLY != 0 }
