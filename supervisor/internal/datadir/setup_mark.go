package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/database"
)

// MarkName is the one file that candor keeps in a data directory. It has no leading dot, so that `rm -r DIR/*` takes it along.
// It is written only after a set-up tool's first entry, since those refuse a directory that is not empty.
const MarkName = "candor-setup-unfinished"

const markText = `The first-time set-up of this database has begun, and candor has not seen it finish.
While this file is here, candor refuses to start a server on this directory.
Empty the directory to have the set-up done again, or delete this file if the data is good.
`

// AdmitSetup decides whether a server may run on a directory. Unless required, it accepts a marked one for good, and warns.
func AdmitSetup(dir string, db *database.Database, required bool) (warning string, refusal error) {
	if err := ForeseeSetup(dir, db); err != nil && required {
		return "", err
	} else if err != nil {
		warning = fmt.Sprintf("the first-time set-up of %s did not finish, and --require-setup=false accepts its data; check its passwords, users and tables", dir)
	}
	if hasMark(dir) {
		removeMark(dir)
	}
	return warning, nil
}

// ForeseeSetup returns the refusal of a directory whose set-up did not finish, and changes nothing.
func ForeseeSetup(dir string, db *database.Database) error {
	if !hasMark(dir) || IsBare(dir) || hasAny(dir, db.Setup.CopyFiles) {
		return nil
	}
	return fmt.Errorf("the first-time set-up of %s did not finish, as the file %s there shows. Passwords, users or tables may be missing, and entry points do not resume a set-up. "+
		"To have it done again, start on an empty volume (in Kubernetes, delete the claim and the pod). If the data is good, start once with CANDOR_REQUIRE_SETUP=false", dir, MarkName)
}

// IsRefillable reports whether a directory holds a copy, or belongs to a cluster, so that to empty it is a normal repair.
func IsRefillable(dir string, db *database.Database) bool {
	return hasAny(dir, db.Setup.CopyFiles) || hasAny(dir, db.Setup.MemberFiles)
}

func hasMark(dir string) bool { return hasAny(dir, []string{MarkName}) }

func hasAny(dir string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return AsOwner(dir, func() error { return unix.Lstat(filepath.Join(dir, name), new(unix.Stat_t)) }) == nil
	})
}

// writeMark makes a file that the server's user may read, or a pg_basebackup would fail on it. It follows no link.
func writeMark(dir string) bool {
	return AsOwner(dir, func() error {
		file, err := os.OpenFile(filepath.Join(dir, MarkName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, _ = file.WriteString(markText) // On a full disk, the name is enough.
		_ = file.Close()
		return nil
	}) == nil
}

func removeMark(dir string) {
	_ = AsOwner(dir, func() error { return unix.Unlink(filepath.Join(dir, MarkName)) })
}
