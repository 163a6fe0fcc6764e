package datadir

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/probes"
)

// baseline is the directory as a ready database has had it.
type baseline struct {
	identity fs.FileInfo
	hadData  bool
	writable bool
	missed   bool // it did not exist at the last look, nor at any before
}

// Inspect looks for a loss, which it reports as NotServing. Until the program
// is ready there is none: an entry point may create, move and empty what it likes.
func (g *Guard) Inspect(ready bool) (result probes.Result, hasData bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !ready || g.baseline.identity == nil {
		_, _ = g.locks.claim(g.dir, unix.F_RDLCK) // it may have just appeared
	}
	if !ready {
		g.baseline = baseline{} // it may have been ready before a hold
		return probes.Result{State: probes.Serving}, false
	}
	// Contents come first: a directory that appears meanwhile must not show data
	// and leave no baseline, and one that goes must not pass for emptied.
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
	case was.hadData && found == none:
		loss = "was emptied"
	case was.writable && readOnly:
		loss = "became read-only"
	}
	if loss != "" {
		_, _ = g.locks.claim(g.dir, unix.F_RDLCK) // the server may go on to write to whatever is at that path now
		if !g.cfg.ExitOnLoss {
			loss += "; the server's memory may hold the only copy, so save that before a restart if you can"
		}
		return probes.Result{State: probes.NotServing, Detail: g.dir + " " + loss}, false
	}
	if errors.Is(err, fs.ErrNotExist) {
		// A program with no ready check is ready before it has made the directory, so one miss says nothing.
		g.baseline.missed = true
		if was.missed {
			return probes.Result{State: probes.Serving, Detail: g.dir + " does not exist although the program is ready, so no data is guarded; check --data-dir"}, false
		}
	}
	if err == nil {
		g.baseline = baseline{identity: info, hadData: was.hadData || found == some, writable: !readOnly}
	}
	return probes.Result{State: probes.Serving}, found == some
}

func isReadOnly(dir string) bool {
	var filesystem unix.Statfs_t
	return unix.Statfs(dir, &filesystem) == nil && filesystem.Flags&unix.ST_RDONLY != 0
}

type contents uint8

const (
	none contents = iota
	some
	unknown
)

// contents looks for any file. Empty directories and lost+found are not data.
func (g *Guard) contents() contents {
	const mostDirectories = 1000
	if g.marker != "" {
		return hasEntry(g.dir, g.marker)
	}
	queue := []string{g.dir}
	for i := 0; i < len(queue); i++ {
		entries, err := firstEntries(queue[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unknown
		}
		for _, entry := range entries {
			if entry.Name() == "lost+found" {
				continue
			}
			if !entry.IsDir() || len(queue) == mostDirectories {
				return some
			}
			queue = append(queue, filepath.Join(queue[i], entry.Name()))
		}
		if len(entries) == entriesPerDirectory {
			return some
		}
	}
	return none
}

// hasEntry looks for a path below dir, whose last part may be a pattern.
func hasEntry(dir, pattern string) contents {
	path := filepath.Join(dir, pattern)
	err := AsOwner(dir, func() error { return unix.Stat(path, new(unix.Stat_t)) })
	if strings.Contains(pattern, "*") {
		var entries []fs.DirEntry
		entries, err = os.ReadDir(filepath.Dir(path))
		matches := func(entry fs.DirEntry) bool {
			ok, _ := filepath.Match(filepath.Base(pattern), entry.Name())
			return ok
		}
		if err == nil && !slices.ContainsFunc(entries, matches) {
			return none
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return none
	case err != nil:
		return unknown
	}
	return some
}

const entriesPerDirectory = 100

func firstEntries(path string) ([]fs.DirEntry, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(entriesPerDirectory)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

// TryWrite writes and syncs a file that has no name. Only an I/O error fails; the caller times it.
func (g *Guard) TryWrite() probes.Result {
	fd, err := unix.Open(g.dir, unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
	if err == nil {
		defer unix.Close(fd)
		_, err = unix.Write(fd, make([]byte, 4096))
		if err == nil {
			err = unix.Fsync(fd)
		}
	} else if !isFull(err) && !errors.Is(err, unix.EIO) {
		var filesystem unix.Statfs_t
		err = unix.Statfs(g.dir, &filesystem)
		if err == nil && filesystem.Bavail == 0 && filesystem.Blocks > 0 {
			err = unix.ENOSPC
		}
	}
	switch {
	case isFull(err):
		return probes.Result{State: probes.Serving, Detail: "the disk of " + g.dir + " is full; free some space or grow the volume"}
	case errors.Is(err, unix.EIO):
		return probes.Result{Detail: "a write to " + g.dir + " failed with an I/O error; check the volume"}
	}
	return probes.Result{State: probes.Serving}
}

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }
