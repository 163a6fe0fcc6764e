// Package need lets a test state what it needs from the machine. A test whose
// need is not met skips, or fails when CANDOR_TEST_NO_SKIP is set, as the Makefile does.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Skip ends a test that cannot run here, saying what is missing.
func Skip(t testing.TB, missing string) {
	t.Helper()
	if os.Getenv("CANDOR_TEST_NO_SKIP") != "" {
		t.Fatalf("needs %s; provide that (.ci/install installs every program), or skip such tests with CANDOR_TEST_NO_SKIP= (empty)", missing)
	}
	t.Skipf("needs %s", missing)
}

// Program returns the path of a program, looking on PATH, in the sbin
// directories and then in the directories that match the given globs.
func Program(t testing.TB, name, debianPackage string, globs ...string) string {
	t.Helper()
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, glob := range append([]string{"/usr/sbin", "/sbin"}, globs...) {
		if found, _ := filepath.Glob(filepath.Join(glob, name)); len(found) > 0 {
			return found[len(found)-1]
		}
	}
	Skip(t, name+" (package "+debianPackage+")")
	return ""
}

// Root ends a test that has to change users, unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	// container.Main makes any user root in a user namespace, but one that has no other user.
	users, _ := os.ReadFile("/proc/self/uid_map")
	if os.Geteuid() != 0 || strings.HasSuffix(string(users), " 1\n") {
		Skip(t, "root")
	}
}
