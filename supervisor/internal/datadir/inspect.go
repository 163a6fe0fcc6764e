package datadir

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

// baseline is what the data directory has been like since the program became ready. A loss is a change from that:
// the directory is deleted, replaced, emptied, unreadable or read-only.
type baseline struct {
	identity fs.FileInfo // nil until the directory has been seen to exist
	hadData  bool
	writable bool
	missing  bool // The directory has not existed at any inspection so far.
}

// Inspect runs the periodic data check once, and reports a loss of the directory (see baseline) as NotServing. Until the
// program is ready nothing counts as a loss, since an entry point may create, move and empty what it likes.
func (g *Guard) Inspect(ready bool) (result model.CheckResult, hasData bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !ready || g.baseline.identity == nil {
		_, _ = g.locks.setLock(g.dir, unix.F_RDLCK) // Lock again, since the directory may have just been created.
	}
	if !ready {
		g.baseline = baseline{} // Forget what was seen during an earlier start of the program.
		return model.CheckResult{State: model.Serving}, false
	}
	// The contents are read before the stat. In the other order, a directory that appears in between
	// would show data but leave no baseline, and one that is deleted in between would be reported as emptied.
	found, was := g.contents(), g.baseline
	info, err := os.Stat(g.dir)
	readOnly := isReadOnly(g.dir)
	loss := ""
	switch {
	case was.identity == nil && !was.hadData || errors.Is(err, fs.ErrPermission):
	case errors.Is(err, fs.ErrNotExist):
		loss = "was deleted"
	case err != nil:
		loss = "cannot be read (" + errors.Unwrap(err).Error() + ")"
	case was.identity != nil && !os.SameFile(was.identity, info):
		loss = "was replaced by another directory"
	case was.hadData && found == holdsNoData:
		loss = "was emptied"
	case was.writable && readOnly:
		loss = "became read-only"
	}
	if loss != "" {
		_, _ = g.locks.setLock(g.dir, unix.F_RDLCK) // Lock whatever is at the path, since the server may go on writing there.
		if !g.cfg.ExitOnLoss {
			loss += "; the server's memory may hold the only copy, so save that before a restart if you can"
		}
		return model.CheckResult{State: model.NotServing, Detail: g.dir + " " + loss}, false
	}
	if errors.Is(err, fs.ErrNotExist) {
		// Warn only when a second inspection finds no directory, since a program with no ready check counts as
		// ready before it has made the directory.
		g.baseline.missing = true
		if was.missing {
			detail := g.dir + " does not exist although the program is ready, so no data is guarded; check --data-dir"
			return model.CheckResult{State: model.Serving, Detail: detail}, false
		}
	}
	if err == nil {
		g.baseline = baseline{identity: info, hadData: was.hadData || found == holdsData, writable: !readOnly}
	}
	return model.CheckResult{State: model.Serving}, found == holdsData
}

// TryWrite runs the periodic disk check once: it writes and syncs a file that has no name.
// Only an I/O error fails the check, and a full disk does not. The caller applies the timeout.
func (g *Guard) TryWrite() model.CheckResult {
	fd, err := unix.Open(g.dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err == nil {
		defer unix.Close(fd)
		_, err = unix.Write(fd, make([]byte, 4096))
		if err == nil {
			err = unix.Fsync(fd)
		}
	} else if !isFull(err) && !errors.Is(err, unix.EIO) {
		// candor may lack the permission, or the file system may lack O_TMPFILE. statfs still shows I/O errors and a full disk.
		var filesystem unix.Statfs_t
		err = unix.Statfs(g.dir, &filesystem)
		if err == nil && filesystem.Bavail == 0 && filesystem.Blocks > 0 {
			err = unix.ENOSPC
		}
	}
	switch {
	case isFull(err):
		return model.CheckResult{State: model.Serving, Detail: "the disk of " + g.dir + " is full; free some space or grow the volume"}
	case errors.Is(err, unix.EIO):
		return model.CheckResult{Detail: "a write to " + g.dir + " failed with an I/O error; check the volume"}
	}
	return model.CheckResult{State: model.Serving}
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
