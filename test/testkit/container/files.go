package container

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// Dir returns a temporary directory in memory, which containers see and every user may write to.
func Dir(t testing.TB) string {
	t.Helper()
	return dirIn(t, scratch)
}

// DiskDir is a Dir on the machine's disk, as a rule on its root file system.
func DiskDir(t testing.TB) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(diskScratch(), 0o755))
	return dirIn(t, diskScratch())
}

// diskScratch holds every DiskDir, so that Main can remove those of an interrupted test.
func diskScratch() string { return filepath.Join("/var/tmp", filepath.Base(scratch)) }

func dirIn(t testing.TB, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "candor")
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	require.NoError(t, os.Chmod(dir, 0o777))
	return dir
}

// Write writes a file that can be run too, and returns its path.
func Write(t testing.TB, path, content string) string {
	t.Helper()
	// A fork in another test would hold the descriptor for a moment, and make exec fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// File is Write in a Dir of its own.
func File(t testing.TB, content string) string {
	t.Helper()
	return Write(t, filepath.Join(Dir(t), "file"), content)
}

// Read returns a file's content, or "" if there is none.
func Read(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

// WaitFor is a shell command that returns once a file exists.
func WaitFor(path string) string { return "until [ -e " + path + " ]; do sleep 0.02; done" }

// Gate is a file by which a test lets a script go on, or a check pass.
type Gate struct {
	t    testing.TB
	Path string
}

// NewGate returns a closed gate.
func NewGate(t testing.TB) Gate { return Gate{t, filepath.Join(Dir(t), "gate")} }

// Open creates the file.
func (g Gate) Open() Gate {
	Write(g.t, g.Path, "")
	return g
}

// Close removes the file.
func (g Gate) Close() { require.NoError(g.t, os.Remove(g.Path)) }

// Wait is a shell command that returns once the gate is open.
func (g Gate) Wait() string { return WaitFor(g.Path) }

// Check is one of candor's checks that passes while the gate is open.
func (g Gate) Check() string { return "file:" + g.Path }
