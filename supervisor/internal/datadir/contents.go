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

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
)

// asOwner calls act, and if permission is denied retries it as the owner of dir. Postgres's data directory is
// closed to all other users, including a root that lacks CAP_DAC_OVERRIDE or that NFS squashes.
func asOwner(dir string, act func() error) error {
	err := act()
	if info := new(unix.Stat_t); errors.Is(err, fs.ErrPermission) && os.Geteuid() == 0 && unix.Stat(dir, info) == nil {
		linux.AsUser(int(info.Uid), int(info.Gid), func() { err = act() })
	}
	return err
}

func statAsOwner(dir, name string) error {
	return asOwner(dir, func() error { return unix.Stat(filepath.Join(dir, name), new(unix.Stat_t)) })
}

// openDir opens a directory, as its owner if need be.
func openDir(path string) (dir *os.File, err error) {
	err = asOwner(path, func() error {
		dir, err = os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
		return err
	})
	return dir, err
}

// contents says whether a directory has data in it.
type contents uint8

const (
	holdsNoData contents = iota
	holdsData
	unreadable
)

// maxDirectories and maxEntries (for each directory) bound a search. A tree that is too large to search counts as data.
const maxDirectories, maxEntries = 1000, 100

// findAnyFile searches for a file at any depth below dir. Empty directories and lost+found are not data.
func findAnyFile(dir string) contents {
	queue := []string{dir}
	for i := 0; i < len(queue); i++ {
		entries, err := firstEntries(queue[i])
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unreadable
		}
		for _, entry := range entries {
			if entry.Name() == "lost+found" {
				continue
			}
			if !entry.IsDir() || len(queue) == maxDirectories {
				return holdsData
			}
			queue = append(queue, filepath.Join(queue[i], entry.Name()))
		}
		if len(entries) == maxEntries {
			return holdsData
		}
	}
	return holdsNoData
}

// findEntry looks for one entry below dir. One element of pattern may be a glob, and any after that are ignored.
func findEntry(dir, pattern string) contents {
	for strings.Contains(filepath.Dir(pattern), "*") {
		pattern = filepath.Dir(pattern)
	}
	err := statAsOwner(dir, pattern)
	if strings.Contains(pattern, "*") {
		var entries []fs.DirEntry
		entries, err = os.ReadDir(filepath.Dir(filepath.Join(dir, pattern)))
		matches := func(entry fs.DirEntry) bool {
			ok, _ := filepath.Match(filepath.Base(pattern), entry.Name())
			return ok
		}
		if err == nil && !slices.ContainsFunc(entries, matches) {
			return holdsNoData
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, unix.ENOTDIR):
		return holdsNoData
	case err != nil:
		return unreadable
	}
	return holdsData
}

func firstEntries(path string) ([]fs.DirEntry, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(maxEntries)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return entries, err
}

// HasNoDatabase reports whether an entry point would create a new database in a directory. It does so if db.DataMarker,
// such as PG_VERSION, is missing. If candor does not know how the database is created, IsBare decides.
func HasNoDatabase(path string, db *database.Database) bool {
	if db.Setup == nil {
		return IsBare(path)
	}
	return errors.Is(statAsOwner(path, db.DataMarker), fs.ErrNotExist)
}

// IsBare reports whether a directory is missing, or has nothing but what a new volume
// may come with (lost+found and hidden files) and candor's own file candor-setup-unfinished.
func IsBare(path string) bool {
	dir, err := openDir(path)
	if err != nil {
		return !errors.Is(err, fs.ErrPermission)
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(maxEntries)
	return !slices.ContainsFunc(names, func(name string) bool {
		return name != "lost+found" && name != setupMarkerName && !strings.HasPrefix(name, ".")
	})
}

// hasAnyEntry reports whether dir has an entry with any of these names. It follows no link.
func hasAnyEntry(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return asOwner(dir, func() error { return unix.Lstat(filepath.Join(dir, name), new(unix.Stat_t)) }) == nil
	})
}
