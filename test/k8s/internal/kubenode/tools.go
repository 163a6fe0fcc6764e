//go:build k8s

package kubenode

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/need"
)

// Output runs a command on the host, and returns its standard output.
func Output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s\n%s", cmd, &stderr)
	return string(output)
}

// Build compiles a Go command for the guest, and returns its path.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), filepath.Base(pkg))
	cmd := exec.Command("go", "build", "-tags", "k8s,nethttpomithttp2", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w", "-o", path, pkg)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	Output(t, cmd)
	return path
}

// CondaProgram returns the path in the program's variable (CANDOR_TEST_KUBELET for
// kubelet), or else installs the conda-forge package into the cache.
func CondaProgram(t testing.TB, name, pkg string) string {
	t.Helper()
	variable := "CANDOR_TEST_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	if path := os.Getenv(variable); path != "" {
		require.FileExists(t, path, "%s must be the absolute path of %s", variable, name)
		return path
	}
	prefix := cached(t, strings.ReplaceAll(pkg, "=", "-"), func(dir string) {
		if _, err := exec.LookPath("micromamba"); err != nil {
			need.Skip(t, "micromamba, or the path of "+name+" in "+variable)
		}
		Output(t, exec.Command("micromamba", "create", "-q", "-y", "-p", dir, "--override-channels", "-c", "conda-forge", pkg))
	})
	return filepath.Join(prefix, "bin", name)
}

// ServerProgram returns a program of the control plane, such as kube-apiserver.
func ServerProgram(t testing.TB, name string) string {
	t.Helper()
	return CondaProgram(t, name, "kubernetes-server="+KubernetesVersion)
}

// kernelPackage returns Debian's cloud kernel, unpacked but not installed.
func kernelPackage(t testing.TB) string {
	return cached(t, "kernel", func(dir string) {
		depends := Output(t, exec.Command(need.Program(t, "apt-cache", "apt"), "depends", "linux-image-cloud-amd64"))
		name := regexp.MustCompile(`Depends: (linux-image-\S+)`).FindStringSubmatch(depends)
		require.NotNil(t, name, "apt knows no cloud kernel; run apt-get update")
		download := exec.Command("apt-get", "download", "-qq", name[1])
		download.Dir = t.TempDir()
		Output(t, download)
		Output(t, exec.Command("dpkg-deb", "-x", only(t, download.Dir+"/*.deb"), dir))
		Output(t, exec.Command(need.Program(t, "depmod", "kmod"), "-b", dir, filepath.Base(only(t, dir+"/lib/modules/*"))))
	})
}

// cached returns a directory in the user's cache. An interrupted fill leaves none.
func cached(t testing.TB, name string, fill func(dir string)) string {
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	dir := filepath.Join(cache, "candor-test", name)
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	draft, err := os.MkdirTemp(filepath.Dir(dir), "draft")
	require.NoError(t, err)
	defer os.RemoveAll(draft)
	fill(filepath.Join(draft, name))
	if err := os.Rename(filepath.Join(draft, name), dir); err != nil {
		require.DirExists(t, dir, "%v", err) // unless another run got there first
	}
	return dir
}

func only(t testing.TB, glob string) string {
	t.Helper()
	paths, _ := filepath.Glob(glob)
	require.Len(t, paths, 1, "files that match %s", glob)
	return paths[0]
}
