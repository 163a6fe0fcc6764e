package datadir

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/probes"
)

// A server opens its files before it takes clients, so they have its lowest descriptors, after a JVM's jars.
// A file that it has opened anew may have any.
const lowDescriptors, allDescriptors = 256, 1 << 20

// Locate returns the data directory of a server, or of the tool that sets it up, or "" if that does not show yet.
func Locate(db *database.Database, p model.Process, born time.Time) string {
	place := linux.PlaceOf(p.PID, lowDescriptors)
	holdsData := func(dir string) bool {
		return filepath.IsAbs(dir) && (db.Marker == "" || hasEntry(dir, db.Marker) == some)
	}
	candidates := []string{db.NamedDataDir(p.Args, place.Environ), openIn(db, place)}
	if db.OpenFile == "" {
		candidates = append(candidates, place.WorkingDir)
	}
	// Where a process shows nothing, as with `mysqld --user`, the place where it probably is counts once that has changed in its lifetime.
	if hidden := place.WorkingDir == ""; db.ConfiguredDataDirs != nil && (hidden || db.Setup == nil) {
		for _, dir := range append(db.ConfiguredDataDirs(p.Args, os.Environ(), place.WorkingDir, linux.ReadFiles), db.DataDir(p.Args, nil, "")) {
			if info, err := os.Stat(dir); err == nil && (info.ModTime().After(born) || db.Setup == nil) {
				candidates = append(candidates, dir)
			}
		}
	}
	for i, dir := range candidates {
		if dir != "" && !filepath.IsAbs(dir) {
			candidates[i] = filepath.Join(place.WorkingDir, dir)
		}
	}
	if i := slices.IndexFunc(candidates, holdsData); i >= 0 {
		return linux.WithoutLinks(candidates[i])
	}
	return ""
}

// openIn returns the data directory by the file that a server keeps open there.
func openIn(db *database.Database, place linux.Place) string {
	for _, file := range place.OpenFiles {
		path := strings.TrimSuffix(file, linux.Deleted)
		dir := path
		for range strings.Count(db.OpenFile, "/") + 1 {
			dir = filepath.Dir(dir)
		}
		if matches, _ := filepath.Match(db.OpenFile, strings.TrimPrefix(path[len(dir):], "/")); matches {
			return dir
		}
	}
	return ""
}

// Own is the data directory of one server process. A manager may empty it between two, so each gets a watch of its own.
type Own struct {
	DB     *database.Database
	Server model.Process
	Born   time.Time
	Data   model.DataGuard

	mutex sync.Mutex
	guard *Guard // nil until the directory is known
}

// Dir returns the directory, or "" if it does not show yet.
func (o *Own) Dir() string {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.guard == nil {
		dir := Locate(o.DB, o.Server, o.Born)
		if dir == "" {
			return ""
		}
		o.guard = &Guard{cfg: o.Data, dir: dir, marker: cmp.Or(o.DB.Marker, o.DB.OpenFile), baseline: baseline{hadData: true}}
	}
	return o.guard.dir
}

// Inspect looks for a loss, which it reports as NotServing.
func (o *Own) Inspect() probes.Result {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.guard == nil {
		return probes.Result{State: probes.Serving}
	}
	result, _ := o.guard.Inspect(true)
	if result.State == probes.Serving || o.DB.Marker != "" || o.guard.baseline.writable && isReadOnly(o.guard.dir) {
		return result
	}
	// The server may have given such a file up, or written it anew, as Redis does when it is told to.
	held := slices.DeleteFunc(linux.PlaceOf(o.Server.PID, allDescriptors).OpenFiles, func(file string) bool {
		matches, _ := filepath.Match(filepath.Base(o.DB.OpenFile), filepath.Base(strings.TrimSuffix(file, linux.Deleted)))
		return !matches
	})
	isInPlace := func(file string) bool {
		return strings.HasPrefix(file, o.guard.dir+"/") && !strings.HasSuffix(file, linux.Deleted)
	}
	if len(held) == 0 || slices.ContainsFunc(held, isInPlace) && o.guard.contents() == some {
		o.guard = nil
		return probes.Result{State: probes.Serving}
	}
	return result
}
