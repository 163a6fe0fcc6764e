package datadir

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// ExpectedDir predicts, before the start, where a server will keep its data. start is the command that runs the server.
// named says that a setting, an argument or a variable names the directory, as opposed to an image's default.
func ExpectedDir(p *model.Program, db *database.Database, start database.Invocation) (dir string, named bool) {
	if db.Setup == nil {
		return linux.ResolveSymlinks(p.Data.Dir), true
	}
	dir = db.DataDir(start.Args, start.Environ, p.Data.Dir)
	named = p.Data.Dir != "" || db.NamedDataDir(start.Args, start.Environ) != ""
	// Postgres's configuration file overrides its -D, whereas MySQL's yields to an argument and to an image's own script.
	fileDecides := db == database.Find("postgres") || !named && dir == db.DataDir(nil, nil, "")
	if db.ConfiguredDataDirs != nil && fileDecides {
		if configured := db.ConfiguredDataDirs(start.Args, start.Environ, p.Dir, linux.ReadGlob); configured != nil {
			dir = configured[len(configured)-1]
		}
	}
	dir, _ = filepath.Abs(p.Path(dir))
	return linux.ResolveSymlinks(dir), named
}

// lowDescriptors is how many of a server's descriptors are read to find its data files. A server
// opens those before it takes clients, so they have its lowest descriptors, after a JVM's jars.
const lowDescriptors = 256

// locate returns the data directory of a running server, or of a set-up tool such as initdb. It returns "" if /proc does not show one yet.
func locate(db *database.Database, p model.Process, startedAt time.Time) string {
	place := linux.ReadProcessFiles(p.PID, lowDescriptors)
	candidates := []string{db.NamedDataDir(p.Args, place.Environ), dirOfOpenFile(db, place)}
	if db.OpenFile == "" {
		candidates = append(candidates, place.WorkingDir)
	}
	// /proc hides the files of a process that has switched user by itself, as under `mysqld --user`.
	// A configured or a default directory then counts if it has been modified since the process started.
	// For a database with no set-up, such a directory always counts.
	if hidden := place.WorkingDir == ""; db.ConfiguredDataDirs != nil && (hidden || db.Setup == nil) {
		configured := db.ConfiguredDataDirs(p.Args, os.Environ(), place.WorkingDir, linux.ReadGlob)
		for _, dir := range append(configured, db.DataDir(p.Args, nil, "")) {
			if info, err := os.Stat(dir); err == nil && (info.ModTime().After(startedAt) || db.Setup == nil) {
				candidates = append(candidates, dir)
			}
		}
	}
	for _, dir := range candidates {
		if dir != "" && !filepath.IsAbs(dir) {
			dir = filepath.Join(place.WorkingDir, dir)
		}
		if filepath.IsAbs(dir) && (db.DataMarker == "" || findEntry(dir, db.DataMarker) == someData) {
			return linux.ResolveSymlinks(dir)
		}
	}
	return ""
}

// dirOfOpenFile returns the data directory that contains an open file which matches db.OpenFile, such as etcd's member/snap/db, or "".
func dirOfOpenFile(db *database.Database, place linux.ProcessFiles) string {
	for _, file := range place.OpenFiles {
		path := strings.TrimSuffix(file, linux.DeletedSuffix)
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
