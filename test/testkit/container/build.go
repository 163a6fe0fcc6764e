package container

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

const module = "github.com/candor-init/candor"

// Race reports whether candor is built with the race detector, and so dies of a race. CANDOR_TEST_RACE asks for that.
func Race() bool { return os.Getenv("CANDOR_TEST_RACE") != "" }

// build fills the directory of binaries. The Makefile builds them once for all packages, and names them in CANDOR_TEST_BINARIES.
func build() error {
	dir := filepath.Join(scratch, "bin") + "/"
	goBuild := func(cgo string, args ...string) []string {
		return append([]string{"env", "CGO_ENABLED=" + cgo, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", dir}, args...)
	}
	steps := [][]string{goBuild("0", "-tags=nethttpomithttp2", module+"/cmd/candor", module+"/test/standin/...")}
	if built := os.Getenv("CANDOR_TEST_BINARIES"); built != "" {
		steps[0] = []string{"cp", "-RL", built, dir}
	}
	if Race() {
		steps = append(steps, goBuild("1", "-race", "-tags=nethttpomithttp2,netgo,osusergo", module+"/cmd/candor"))
	}
	steps = append(steps, []string{"cp", fmt.Sprintf("/proc/%d/exe", os.Getpid()), dir + TestBinary}, []string{"chmod", "-R", "755", dir})
	for _, step := range steps {
		if output, err := exec.Command(step[0], step[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%v: %w\n%s", step, err, output)
		}
	}
	return nil
}

// TestBinary is the name under which a container can run the package's own test binary.
const TestBinary = "test-binary"

// Bin returns the path of candor or of a stand-in. They are on every container's PATH.
func Bin(name string) string {
	dependOnSources()
	return filepath.Join(scratch, "bin", name)
}

// dependOnSources lists the module's directories during a test. go test cannot see
// what the build read, and would serve a cached result for a changed candor.
var dependOnSources = sync.OnceFunc(func() {
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return // Without the go command there is no cache either.
	}
	_ = filepath.WalkDir(strings.TrimSpace(string(root)), func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
})
