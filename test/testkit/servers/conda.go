package servers

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/candor-init/candor/test/testkit/need"
)

// fromCondaForge returns a program that Debian has no package of, from where .ci/install puts it.
// PATH is not searched, since MariaDB goes by mysqld there. Only a machine with micromamba is expected to have it.
func fromCondaForge(t testing.TB, environment, program string) string {
	t.Helper()
	path := filepath.Join("/opt/candor-ci", environment, "bin", program)
	if !found(path) && !found("micromamba") {
		t.Skipf("needs %s, and there is no micromamba to install it with", path)
	}
	if !found(path) {
		need.Skip(t, path+", which .ci/install takes from conda-forge")
	}
	return path
}

func found(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil
}
