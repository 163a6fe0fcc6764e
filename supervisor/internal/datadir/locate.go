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
	// A directory in Postgres's configuration file overrides even its -D. A directory in MySQL's counts only if no argument, variable or
	// setting names one, and the command line does not show an image with its own default, such as Bitnami's.
	fileDecides := db == database.Find("postgres") || !named && dir == db.DataDir(nil, nil, "")
	if db.ConfiguredDataDirs != nil && fileDecides {
		if configured := db.ConfiguredDataDirs(start.Args, start.Environ, p.Dir, linux.ReadGlob); configured != nil {
			dir = configured[len(configured)-1]
		}
	}
	dir, _ = filepath.Abs(p.Path(dir))
	return linux.ResolveSymlinks(dir), named
}

// lowDescriptors is how many of a server's descriptors, lowest first, are searched for its data files. A server
// opens those files before it takes clients, so they have low numbers, even after a JVM's jar files.
const lowDescriptors = 256

// locate returns the data directory of a running server, or of a tool that creates one, such as initdb. It is "" until /proc shows it.
func locate(db *database.Database, p model.Process, startedAt time.Time) string {
	files := linux.ReadProcessFiles(p.PID, lowDescriptors)
	candidates := []string{db.NamedDataDir(p.Args, files.Environ), dirOfOpenFile(db, files)}
	if db.OpenFile == "" {
		candidates = append(candidates, files.WorkingDir)
	}
	// /proc hides the files of a process that has switched user by itself, as under `mysqld --user`. A directory from the configuration
	// files, or the image's default, is then a candidate if it has been modified since the process started. For a database whose creation
	// candor does not track (db.Setup is nil), those directories are always candidates.
	if hidden := files.WorkingDir == ""; db.ConfiguredDataDirs != nil && (hidden || db.Setup == nil) {
		configured := db.ConfiguredDataDirs(p.Args, os.Environ(), files.WorkingDir, linux.ReadGlob)
		for _, dir := range append(configured, db.DataDir(p.Args, nil, "")) {
			if info, err := os.Stat(dir); err == nil && (info.ModTime().After(startedAt) || db.Setup == nil) {
				candidates = append(candidates, dir)
			}
		}
	}
	for _, dir := range candidates {
		if dir != "" && !filepath.IsAbs(dir) {
			dir = filepath.Join(files.WorkingDir, dir)
		}
		if filepath.IsAbs(dir) && (db.DataMarker == "" || findEntry(dir, db.DataMarker) == holdsData) {
			return linux.ResolveSymlinks(dir)
		}
	}
	return ""
}

// dirOfOpenFile returns the data directory that contains an open file which matches db.OpenFile, such as etcd's member/snap/db, or "".
func dirOfOpenFile(db *database.Database, files linux.ProcessFiles) string {
	for _, file := range files.OpenFiles {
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
