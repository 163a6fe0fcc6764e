package datadir

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/candor-init/candor/internal/model"
)

func guard(t *testing.T, dir string) *Guard {
	g := NewGuard(model.DataGuard{Dir: dir}, &Locks{}, func(string) {})
	t.Cleanup(func() {
		for _, dir := range g.locks.open {
			_ = dir.file.Close()
		}
	})
	return g
}

func admit(t *testing.T, g *Guard) error {
	_, err := g.Admit(t.Context(), func(bool) (model.DataState, error) { return model.NoDataRecorded, nil }, func(string) {})
	return err
}

// create makes files, and directories where the name ends in a slash.
func create(t *testing.T, dir string, names ...string) {
	for _, name := range names {
		require.NoError(t, os.MkdirAll(filepath.Dir(dir+"/"+name), 0o700))
		if !strings.HasSuffix(name, "/") {
			require.NoError(t, os.WriteFile(dir+"/"+name, nil, 0o600))
		}
	}
}

func TestWhatCountsAsData(t *testing.T) {
	for names, want := range map[string]contents{
		"": holdsNoData, "version-2/ a/b/c/": holdsNoData, "lost+found/7 disk2/lost+found/8": holdsNoData,
		"empty-file": holdsData, ".hidden": holdsData, "a/ b/c/d/table": holdsData,
	} {
		dir := t.TempDir()
		create(t, dir, strings.Fields(names)...)
		require.Equal(t, want, guard(t, dir).contents(), names)
	}
	require.Equal(t, holdsNoData, guard(t, t.TempDir()+"/missing").contents())

	dir := t.TempDir()
	for i := range maxEntries {
		create(t, dir, strconv.Itoa(i)+"/")
	}
	require.Equal(t, holdsData, guard(t, dir).contents(), "what is too large to search is not called empty")
}

func TestALossShowsAtTheFirstLookButOnlyOnceReady(t *testing.T) {
	dir := t.TempDir() + "/data"
	g := guard(t, dir)
	state := func(ready bool) model.CheckState {
		result, _ := g.Inspect(ready)
		return result.State
	}
	for _, ready := range []bool{false, true} {
		require.NoError(t, admit(t, g))
		create(t, dir, "table")
		require.Equal(t, model.Serving, state(ready))
		require.NoError(t, os.RemoveAll(dir))
		create(t, dir, "table") // a file system may hand out the same inode again
		require.Equal(t, ready, state(ready) == model.NotServing)
	}
}

func TestADirectoryThatComesOrGoesDuringALook(t *testing.T) {
	root := t.TempDir()
	dir, away := root+"/data", root+"/away"
	create(t, away, "table")
	g := guard(t, dir)
	// lookWhileMoving returns what the first look that notices the move has to say.
	lookWhileMoving := func(from, to string) model.CheckResult {
		moved := make(chan error, 1)
		go func() { moved <- os.Rename(from, to) }()
		for looks := 1; ; looks++ {
			over := len(moved) > 0
			if result, hasData := g.Inspect(true); over || hasData == (to == dir) {
				require.NoError(t, <-moved)
				return result
			}
			if looks%10 == 0 {
				runtime.Gosched() // on one core, the move needs a turn
			}
		}
	}
	for range 500 {
		require.NoError(t, admit(t, g))
		require.Equal(t, model.Serving, lookWhileMoving(away, dir).State)
		require.Contains(t, lookWhileMoving(dir, away).Detail, "was deleted")
	}
}

func TestWhoseClaimsCollide(t *testing.T) {
	root := t.TempDir()
	create(t, root, "volume/")
	require.NoError(t, os.Symlink("volume", root+"/link"))
	first := guard(t, root+"/volume/a/data")
	require.NoError(t, admit(t, first))
	for _, made := range []string{"volume/", "volume/a/", "volume/a/data/"} {
		create(t, root, made)
		require.Error(t, admit(t, guard(t, root+"/volume/a/data")), made)
		require.Error(t, admit(t, guard(t, root+"/link/a/data")), made)
	}
	require.NoError(t, admit(t, guard(t, root+"/volume/a/other")))
	require.NoError(t, admit(t, first), "a restart in place")
	require.NoError(t, admit(t, NewGuard(model.DataGuard{Dir: root + "/link/a/data"}, first.locks, func(string) {})), "another program of the same container")
}

func TestTheClaimLeavesTheDatabaseItsOwnLock(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, admit(t, guard(t, dir)))
	own, err := os.Open(dir)
	require.NoError(t, err)
	defer own.Close()
	require.NoError(t, unix.Flock(int(own.Fd()), unix.LOCK_EX|unix.LOCK_NB))
}
