// Package owners tests that every process belongs to a program or a check, also when it leaves its session.
package owners

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
	"github.com/candor-init/candor/internal/testkit/need"
)

func TestMain(m *testing.M) { container.Main(m) }

func write(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(container.Dir(t), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

// await is a shell command that returns once a file exists.
func await(path string) string { return "until [ -e " + path + " ]; do sleep .05; done" }

// besideAnother starts the main program db, with these YAML settings, beside a second program.
func besideAnother(t *testing.T, command []string, settings string) *container.Container {
	words, err := json.Marshal(command)
	require.NoError(t, err)
	return container.Candor(t, "--config", write(t, fmt.Sprintf("programs:\n  other: {command: [sleep, '999']}\n  db: {main: true, command: %s, %s}\n", words, settings)))
}

// count returns how many processes have exactly that command line.
func count(t *testing.T, c *container.Container, commandLine string) int {
	output, _ := c.Exec(need.Program(t, "pgrep", "procps"), "-cxf", commandLine)
	n, err := strconv.Atoi(strings.TrimSpace(output))
	require.NoError(t, err, output)
	return n
}

func awaitCount(c *container.Container, text string, n int) {
	c.Until(fmt.Sprintf("%q being printed %d times", text, n), func() bool { return strings.Count(c.Output(), text) >= n })
}
