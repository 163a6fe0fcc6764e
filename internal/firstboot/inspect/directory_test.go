package inspect

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/database"
	"github.com/candor-init/candor/internal/history"
)

var postgres = database.Find("postgres").Setup

func TestAVolumeWithFilesOfItsOwnIsEmpty(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(path, ".gitkeep"), nil, 0o644))
	dir := Open(path, postgres)
	require.True(t, dir.Empty)
	require.False(t, dir.Written())
	require.NoError(t, os.Mkdir(filepath.Join(path, "base"), 0o755))
	require.True(t, dir.Written())

	parent := Open(path, postgres)
	require.NoError(t, os.WriteFile(filepath.Join(path, "log"), nil, 0o644))
	require.False(t, parent.Written(), "the data may lie in the directory that was there before")
	require.NoError(t, os.WriteFile(filepath.Join(path, "PG_VERSION"), nil, 0o644))
	require.True(t, parent.Written())

	missing := Open(filepath.Join(path, "missing"), postgres)
	require.True(t, missing.Empty)
	require.False(t, missing.Written())
	warning, refusal := missing.Admit(nil, history.SetupUnfinished, true)
	require.NoError(t, refusal, "an emptied directory is set up again")
	require.Empty(t, warning)
}

func TestAdmit(t *testing.T) {
	const temporary = `/usr/bin/postgres "-D" "/data" "-c" "listen_addresses=" "-p" "5432"`
	for _, c := range []struct {
		options, argument string
		remembered        history.Setup
		unfinished, known bool
	}{
		{"", "", history.SetupUnfinished, true, true},
		{temporary, "", history.SetupFinished, false, true},
		{temporary, "", history.NoSetup, true, true},
		{temporary, "listen_addresses=", history.NoSetup, false, false},
		{"/usr/bin/postgres", "", history.NoSetup, false, false},
	} {
		path := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(path, "PG_VERSION"), []byte("15\n"), 0o644))
		require.NoError(t, os.WriteFile(filepath.Join(path, "postmaster.opts"), []byte(c.options), 0o644))
		dir, command := Open(path, postgres), []string{"postgres", c.argument}

		warning, refusal := dir.Admit(command, c.remembered, false)
		require.NoError(t, refusal)
		require.Equal(t, c.unfinished, warning != "", "%+v", c)

		warning, refusal = dir.Admit(command, c.remembered, true)
		require.Equal(t, c.unfinished, refusal != nil, "%+v", c)
		require.Equal(t, c.known, warning == "", "%+v", c)
	}
}

func TestAPipeInPlaceOfAFileDoesNotHangTheStart(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(path, "PG_VERSION"), nil, 0o644))
	require.NoError(t, unix.Mkfifo(filepath.Join(path, "postmaster.opts"), 0o644))
	_, refusal := Open(path, postgres).Admit(nil, history.NoSetup, true)
	require.NoError(t, refusal)
}
