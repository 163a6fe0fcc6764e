package datadir

import (
	"fmt"
	"path/filepath"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/linux"
	"github.com/candor-init/candor/internal/model"
)

// ExpectedDir returns where the server that start runs should keep its data, and whether anything names that.
func ExpectedDir(p *model.Program, db *database.Database, start database.Invocation) (dir string, named bool) {
	if db.Setup == nil {
		return linux.WithoutLinks(p.Data.Dir), true
	}
	dir, named = db.DataDir(start.Args, start.Environ, p.Data.Dir), p.Data.Dir != "" || db.NamedDataDir(start.Args, start.Environ) != ""
	// Postgres's file overrules its -D, whereas MySQL's yields to an argument and to an image's own script.
	if db.ConfiguredDataDirs != nil && (db == database.Find("postgres") || !named && dir == db.DataDir(nil, nil, "")) {
		if configured := db.ConfiguredDataDirs(start.Args, start.Environ, p.Dir, linux.ReadFiles); configured != nil {
			dir = configured[len(configured)-1]
		}
	}
	dir, _ = filepath.Abs(p.Path(dir))
	return linux.WithoutLinks(dir), named
}

// Emptied is the refusal of a directory in which a database was created, and which is empty now.
func Emptied(dir string) error {
	return fmt.Errorf("%s held data before and is empty now; the volume may be lost or replaced, and a new database would hide that. "+
		"Restore it or, if that is intended, start once with CANDOR_REQUIRE_DATA=false; keep that set if the data is throwaway or the script restores it", dir)
}
