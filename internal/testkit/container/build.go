package container

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

const module = "github.com/candor-init/candor"

var binDir string

// Main builds candor and the stand-in programs, and runs a package's tests. With
// CANDOR_TEST_RACE set, candor is built with the race detector, and dies of a race.
func Main(m *testing.M) {
	os.Exit(func() int {
		var err error
		binDir, err = os.MkdirTemp("", "candor-bin")
		if err == nil {
			defer os.RemoveAll(binDir)
			err = build()
		}
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return m.Run()
	}())
}

// Race reports whether candor is built with the race detector.
func Race() bool { return os.Getenv("CANDOR_TEST_RACE") != "" }

func build() error {
	builds := [][]string{{"CGO_ENABLED=0", "-tags=nethttpomithttp2", module + "/cmd/candor", module + "/test/standin/..."}}
	if Race() {
		builds = append(builds, []string{"CGO_ENABLED=1", "-race", "-tags=nethttpomithttp2,netgo,osusergo", module + "/cmd/candor"})
	}
	for _, b := range builds {
		cmd := exec.Command("go", append([]string{"build", "-ldflags=-s -w", "-o", binDir + "/"}, b[1:]...)...)
		cmd.Env = append(os.Environ(), b[0])
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("go build: %w\n%s", err, output)
		}
	}
	return os.Chmod(binDir, 0o755)
}

// Bin returns the path of candor or of a stand-in. They are on every container's PATH.
func Bin(name string) string {
	dependOnSources()
	return filepath.Join(binDir, name)
}

// dependOnSources lists the module's directories during a test. go test cannot see
// what the build read, and would serve a cached result for a changed candor.
var dependOnSources = sync.OnceFunc(func() {
	_, here, _, _ := runtime.Caller(0)
	_ = filepath.WalkDir(filepath.Join(here, "../../../.."), func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Name() == ".git" {
			return fs.SkipDir
		}
		return nil
	})
})
