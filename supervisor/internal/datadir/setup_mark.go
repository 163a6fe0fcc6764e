package datadir

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/database"
)

// setupMarkerName names the set-up marker file. candor keeps it in a data directory while the set-up, an entry point's creation of a new
// database, is unfinished. The name has no leading dot, so that `rm -r DIR/*` removes it. The file is written only after the set-up has
// created something in the directory, since initdb refuses a directory that is not empty.
const setupMarkerName = "candor-setup-unfinished"

const setupMarkerText = `The first-time set-up of this database has begun, and candor has not seen it finish.
While this file is here, candor refuses to start a server on this directory.
Empty the directory to have the set-up done again, or delete this file if the data is good.
`

// AdmitSetup refuses a directory whose set-up did not finish. If required (--require-setup) is false, it warns instead.
// It removes the set-up marker file from any directory that it accepts.
func AdmitSetup(dir string, db *database.Database, required bool) (warning string, refusal error) {
	if err := PreflightSetup(dir, db); err != nil && required {
		return "", err
	} else if err != nil {
		warning = fmt.Sprintf("the first-time set-up of %s did not finish, and --require-setup=false accepts its data; check its passwords, users and tables", dir)
	}
	if hasSetupMarker(dir) {
		removeSetupMarker(dir)
	}
	return warning, nil
}

// PreflightSetup returns an error for a directory whose set-up did not finish, and changes nothing.
// A marker file does not count in a copy of another server's directory, such as a Postgres standby's: it was copied with the data.
func PreflightSetup(dir string, db *database.Database) error {
	if !hasSetupMarker(dir) || IsBare(dir) || hasAnyEntry(dir, db.Setup.CopyFiles) {
		return nil
	}
	return fmt.Errorf("the first-time set-up of %s did not finish, as the file %s there shows. Passwords, users or tables may be missing, and entry points do not resume a set-up. "+
		"To have it done again, start on an empty volume (in Kubernetes, delete the claim and the pod). If the data is good, start once with CANDOR_REQUIRE_SETUP=false", dir, setupMarkerName)
}

// IsRefillable reports whether a directory is a copy of another server's, or a cluster member's, so that emptying it is a normal repair.
func IsRefillable(dir string, db *database.Database) bool {
	return hasAnyEntry(dir, db.Setup.CopyFiles) || hasAnyEntry(dir, db.Setup.MemberFiles)
}

func hasSetupMarker(dir string) bool { return hasAnyEntry(dir, []string{setupMarkerName}) }

// writeSetupMarker creates the set-up marker file, following no link, and reports whether it could.
// The server's user must be able to read the file, or pg_basebackup would fail on it.
func writeSetupMarker(dir string) bool {
	return asOwner(dir, func() error {
		file, err := os.OpenFile(filepath.Join(dir, setupMarkerName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return err
		}
		_, _ = file.WriteString(setupMarkerText) // This may fail on a full disk, but an empty file serves as well.
		_ = file.Close()
		return nil
	}) == nil
}

func removeSetupMarker(dir string) {
	_ = asOwner(dir, func() error { return unix.Unlink(filepath.Join(dir, setupMarkerName)) })
}
