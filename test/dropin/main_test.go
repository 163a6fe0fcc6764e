//go:build servers

// Package dropin tests candor as PID 1 under the names of other tools, beside
// the originals, and with several programs.
package dropin

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
)

func TestMain(m *testing.M) { container.Main(m) }

// installed returns the path of candor under another tool's name.
func installed(t *testing.T, name string) string {
	t.Helper()
	path := filepath.Join(container.Dir(t), name)
	require.NoError(t, os.Symlink(container.Bin("candor"), path))
	return path
}

func original(t *testing.T, name string) string {
	t.Helper()
	if strings.HasPrefix(name, "supervisor") {
		return need.Program(t, name, "supervisor")
	}
	return need.Program(t, name, name)
}

// sideBySide runs one test on the original and on candor.
func sideBySide(t *testing.T, name string, test func(t *testing.T, tool string)) {
	t.Helper()
	t.Run("original", func(t *testing.T) { t.Parallel(); test(t, original(t, name)) })
	t.Run("candor", func(t *testing.T) { t.Parallel(); test(t, installed(t, name)) })
}

func start(t *testing.T, env []string, args ...string) *container.Container {
	t.Helper()
	return container.Start(t, container.Spec{Args: args, Env: env})
}

// write creates an executable file.
func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	return container.Write(t, filepath.Join(dir, name), content)
}

// matches returns the first group of each match.
func matches(text, pattern string) (found []string) {
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// program returns one program of /status, or nothing.
func program(c *container.Container, address, name string) model.ProgramStatus {
	var snapshot model.Status
	_, body := c.Get(address, "/status")
	_ = json.Unmarshal([]byte(body), &snapshot)
	if i := slices.IndexFunc(snapshot.Programs, func(p model.ProgramStatus) bool { return p.Name == name }); i >= 0 {
		return snapshot.Programs[i]
	}
	return model.ProgramStatus{}
}

func awaitState(c *container.Container, address, name string, state model.State) (p model.ProgramStatus) {
	c.Until(fmt.Sprintf("%s being %s", name, state), func() bool {
		p = program(c, address, name)
		return p.State == state
	})
	return p
}

func exits(name, reason string) string {
	return fmt.Sprintf("candor_exits_total{program=%q,reason=%q}", name, reason)
}

func restarts(name, scope string) string {
	return fmt.Sprintf("candor_restarts_total{program=%q,scope=%q}", name, scope)
}
