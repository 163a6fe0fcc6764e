package datadir

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/model"
)

var postgres = database.Find("postgres")

func touch(t *testing.T, dir string, names ...string) {
	for _, name := range names {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), nil, 0o644))
	}
}

// initdb is a tool that has ended, so that only its arguments are left.
func initdb(dir string) []model.Process {
	return []model.Process{{PID: 1 << 30, Args: []string{"initdb", "-D", dir}}}
}

func requireLook(t *testing.T, d *Setup, creators []model.Process, wantDir string, wantMark bool) {
	t.Helper()
	dir, marked := d.Poll(creators)
	require.Equal(t, wantDir, dir)
	require.Equal(t, wantMark, marked)
	require.Equal(t, wantMark, hasSetupMarker(d.path))
}

func TestAVolumeWithFilesOfItsOwnIsEmpty(t *testing.T) {
	path := t.TempDir()
	touch(t, path, ".gitkeep")
	dir := OpenSetup(path, postgres, true)
	requireLook(t, dir, nil, "", false)
	require.NoError(t, os.Mkdir(filepath.Join(path, "base"), 0o755))
	requireLook(t, dir, nil, path, false)

	parent := OpenSetup(path, postgres, true)
	touch(t, path, "log")
	requireLook(t, parent, nil, "", false) // The data may lie in the directory that was there before.
	touch(t, path, "PG_VERSION")
	requireLook(t, parent, nil, path, false)
}

func TestTheMarkLastsFromTheToolsFirstEntryUntilTheEnd(t *testing.T) {
	path := t.TempDir()
	dir := OpenSetup(path, postgres, true)
	requireLook(t, dir, initdb(path), "", false)
	touch(t, path, "global")
	requireLook(t, dir, initdb(path), path, true)
	require.NoError(t, os.Remove(path+"/global"))
	requireLook(t, dir, nil, "", false) // The tool has tidied up, and may try again.
	touch(t, path, "global")
	requireLook(t, dir, initdb(path), path, true)
	requireLook(t, dir, nil, path, true)
	dir.Finish()
	requireLook(t, dir, initdb(path), path, false)
}

func TestTheToolShowsTheDirectory(t *testing.T) {
	assumed, used := t.TempDir(), t.TempDir()
	dir := OpenSetup(assumed, postgres, true)
	touch(t, used, "PG_VERSION")
	requireLook(t, dir, initdb(used), used, true)
	require.False(t, hasSetupMarker(assumed))

	dir.Finish()
	later := OpenSetup(assumed, postgres, true)
	later.startedAt = time.Now().Add(time.Hour)
	requireLook(t, later, initdb(used), "", false) // Some scripts run the tool at every boot.
	require.False(t, hasSetupMarker(used))
}

func TestAdmit(t *testing.T) {
	for _, c := range []struct {
		files   []string
		refused bool
	}{
		{[]string{"PG_VERSION"}, false},
		{[]string{"PG_VERSION", setupMarkerName}, true},
		{[]string{"global", setupMarkerName}, true},
		{[]string{"lost+found", setupMarkerName}, false},
		{[]string{"PG_VERSION", setupMarkerName, "standby.signal"}, false},
	} {
		path := t.TempDir()
		touch(t, path, c.files...)
		_, refusal := AdmitSetup(path, postgres, true)
		require.Equal(t, c.refused, refusal != nil, c.files)
		require.Equal(t, c.refused, hasSetupMarker(path), c.files)

		warning, refusal := AdmitSetup(path, postgres, false)
		require.NoError(t, refusal)
		require.Equal(t, c.refused, warning != "", c.files)
		require.False(t, hasSetupMarker(path), c.files)
	}
}
