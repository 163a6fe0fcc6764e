// Package inspect reads what a data directory shows of a first boot. It changes
// nothing. Any call may hang with a volume, so none belongs on the loop.
package inspect

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/history"
)

// Directory is a server's data directory, as it was before a start.
type Directory struct {
	Path string
	// Empty means that an entry point would set it up. It may still hold the likes of lost+found.
	Empty bool

	setup   *database.Setup
	wasBare bool
	problem error // why it is not known to hold data
}

// Open looks at the directory before a start. setup may be nil.
func Open(path string, setup *database.Setup) *Directory {
	d := &Directory{Path: path, setup: setup}
	if setup == nil { // Nothing is known of this server's files, so any entry counts as data.
		d.setup, d.Empty = &database.Setup{}, isBare(path)
		d.wasBare = d.Empty
		return d
	}
	d.problem = unix.Access(filepath.Join(path, setup.Marker), unix.F_OK)
	d.Empty = errors.Is(d.problem, fs.ErrNotExist)
	d.wasBare = d.Empty && isBare(path)
	return d
}

// Written reports whether a set-up has touched an empty directory, or its new owner has closed it to candor.
// One that had entries before may be the parent of the real one, so there only the marker counts.
func (d *Directory) Written() bool {
	err := unix.Access(filepath.Join(d.Path, d.setup.Marker), unix.F_OK)
	return d.setup.Marker != "" && (err == nil || errors.Is(err, fs.ErrPermission)) || d.wasBare && !isBare(d.Path)
}

// isBare reports whether a directory is missing, or has only what a new volume may come with.
func isBare(path string) bool {
	const enough = 100
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return true
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(enough)
	return !slices.ContainsFunc(names, func(name string) bool { return name != "lost+found" && !strings.HasPrefix(name, ".") })
}

// Admit decides whether a command may start on the directory, given what the history remembers
// of it. required is --require-setup. The history outranks what the directory itself shows.
func (d *Directory) Admit(command []string, remembered history.Setup, required bool) (warning string, refusal error) {
	if d.Empty || remembered == history.SetupFinished {
		return "", nil
	}
	evidence := ""
	if remembered == history.SetupUnfinished {
		evidence = "the history says that it was begun and never finished"
	} else if d.problem == nil && d.setup.Unfinished != nil {
		evidence = d.setup.Unfinished(d.read, command)
	}
	const remedy = "Passwords, users or tables may be missing, and entry points do not resume a set-up. If the directory holds nothing of value, empty it to have that done again"
	switch {
	case evidence != "" && required:
		return "", fmt.Errorf("the first-time set-up of %s did not finish (%s). %s; if the data is good, start once without --require-setup", d.Path, evidence, remedy)
	case evidence != "":
		return fmt.Sprintf("%s holds data, but its set-up may be incomplete (%s). %s. --require-setup would refuse this start", d.Path, evidence, remedy), nil
	case required && d.problem != nil:
		return fmt.Sprintf("--require-setup cannot look into %s (%v), so it lets the program start; run candor as a user who can read it", d.Path, d.problem), nil
	case required:
		return fmt.Sprintf("--require-setup cannot know whether the set-up of %s finished, as no history covers it, so it lets the program start; "+
			"keep --state-dir on a persistent volume", d.Path), nil
	}
	return "", nil
}

// read returns the start of a file in the directory. It does not wait for a pipe that has taken the file's name.
func (d *Directory) read(name string) (content string, exists bool) {
	file, err := os.OpenFile(filepath.Join(d.Path, name), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", !errors.Is(err, fs.ErrNotExist)
	}
	defer file.Close()
	start := make([]byte, 4096)
	n, _ := file.ReadAt(start, 0)
	return string(start[:n]), true
}
