//go:build k8s

package kubenode

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

// Tree is a directory that is being filled, to become an image layer or a disk.
type Tree struct {
	t   testing.TB
	dir string
}

// NewTree returns an empty tree.
func NewTree(t testing.TB) Tree { return Tree{t, t.TempDir()} }

// Busybox returns a tree with a shell and the usual commands.
func Busybox(t testing.TB) Tree {
	tree, busybox := NewTree(t), need.Program(t, "busybox", "busybox-static")
	tree.Program("/bin/busybox", busybox)
	for applet := range strings.FieldsSeq(Output(t, exec.Command(busybox, "--list"))) {
		if applet != "busybox" {
			tree.Symlink("/bin/"+applet, "busybox")
		}
	}
	for _, dir := range []string{"/dev", "/proc", "/sys", "/tmp"} {
		tree.Dir(dir)
	}
	tree.Write("/etc/passwd", "root:x:0:0::/:/bin/sh\n")
	tree.Write("/etc/group", "root:x:0:\n")
	return tree
}

// place makes the parents of a path in the tree, and returns it as a path on the host.
func (tree Tree) place(path string) string {
	path = filepath.Join(tree.dir, path)
	require.NoError(tree.t, os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

// Write adds a file. All files are executable, which saves keeping modes.
func (tree Tree) Write(path, text string) {
	require.NoError(tree.t, os.WriteFile(tree.place(path), []byte(text), 0o755))
}

// Dir adds a directory in which anyone may write.
func (tree Tree) Dir(path string) {
	require.NoError(tree.t, os.Mkdir(tree.place(path), 0o755))
	require.NoError(tree.t, os.Chmod(tree.place(path), 0o777|fs.ModeSticky))
}

// Symlink adds a symbolic link.
func (tree Tree) Symlink(path, target string) {
	require.NoError(tree.t, os.Symlink(target, tree.place(path)))
}

// Copy adds a file of the host. It keeps the time, by which Python trusts its compiled files.
func (tree Tree) Copy(path, source string) {
	text, err := os.ReadFile(source)
	require.NoError(tree.t, err)
	info, err := os.Stat(source)
	require.NoError(tree.t, err)
	tree.Write(path, string(text))
	require.NoError(tree.t, os.Chtimes(tree.place(path), info.ModTime(), info.ModTime()))
}

// Mirror adds a directory of the host at the same path, without the entries that have one of the given names.
func (tree Tree) Mirror(dir string, without ...string) {
	require.NoError(tree.t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		unwanted := slices.Contains(without, entry.Name())
		if unwanted && entry.IsDir() {
			return fs.SkipDir
		}
		if info, err := os.Stat(path); !unwanted && err == nil && info.Mode().IsRegular() {
			tree.Copy(path, path)
		}
		return nil
	}))
}

// Program adds a program of the host, and the shared libraries that it loads.
func (tree Tree) Program(path, source string) {
	tree.Copy(path, source)
	listing, _ := exec.Command("ldd", source).Output() // fails for a static program or a script
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(listing), -1) {
		if _, err := os.Stat(tree.place(library[1])); err != nil {
			tree.Copy(library[1], library[1])
		}
	}
}
