// Package states tests candor as PID 1 where two of its features meet: a stop during
// a hold, a pause during a timeout, a new container beside the old one.
package states

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/history"
	"github.com/candor-init/candor/internal/status"
	"github.com/candor-init/candor/internal/testkit/container"
)

func TestMain(m *testing.M) { container.Main(m) }

// file is a path in a directory of its own, which a test creates in order to let something go on.
type file struct {
	t    *testing.T
	path string
}

func newFile(t *testing.T) file { return file{t, filepath.Join(container.Dir(t), "file")} }

func (f file) write(content string) file {
	require.NoError(f.t, os.WriteFile(f.path, []byte(content), 0o755))
	return f
}

func (f file) create() file { return f.write("") }

func (f file) read() string {
	content, _ := os.ReadFile(f.path)
	return string(content)
}

func (f file) remove() { require.NoError(f.t, os.Remove(f.path)) }

func (f file) check() string { return "file:" + f.path }

// await is a shell command that returns once the file exists.
func (f file) await() string { return "until [ -e " + f.path + " ]; do sleep .05; done" }

// flushesUntil is a script for a server whose stop lasts until the file exists.
func flushesUntil(f file) string {
	return "trap 'echo flushing; " + f.await() + "; echo flushed; exit 0' TERM; echo up $$; while :; do sleep .05; done"
}

// fromYAML starts the programs of a file.
func fromYAML(t *testing.T, yaml string) *container.Container {
	return container.Candor(t, "--config", newFile(t).write(yaml).path)
}

// ask runs a subcommand in the container, and requires success.
func ask(t *testing.T, c *container.Container, args ...string) string {
	t.Helper()
	output, code := c.Exec(append([]string{"candor"}, args...)...)
	require.Zero(t, code, output)
	return output
}

// askAndLeave runs a subcommand in the container, and does not wait for it.
func askAndLeave(t *testing.T, c *container.Container, words string) {
	t.Helper()
	output, code := c.Exec("sh", "-c", "candor "+words+" >/dev/null 2>&1 &")
	require.Zero(t, code, output)
}

// program returns what candor status says of a program, or nothing.
func program(c *container.Container, name string) status.Program {
	var snapshot status.Snapshot
	output, _ := c.Exec("candor", "status", "--json")
	_ = json.Unmarshal([]byte(output), &snapshot)
	for _, p := range snapshot.Programs {
		if p.Name == name {
			return p
		}
	}
	return status.Program{}
}

func awaitState(c *container.Container, name string, state status.State) {
	c.Until(name+" being "+string(state), func() bool { return program(c, name).State == state })
}

func awaitCount(c *container.Container, text string, n int) {
	c.Until(fmt.Sprintf("%q being printed %d times", text, n), func() bool { return strings.Count(c.Output(), text) >= n })
}

// memoryDir lies in memory if it can, since candor rightly stops waiting for a busy disk.
func memoryDir(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "candor")
	if err != nil {
		return container.Dir(t)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// endings returns the stored history.
func endings(t *testing.T, stateDir string) (list []history.Ending) {
	t.Helper()
	c := container.Candor(t, "history", "--json", "--state-dir", stateDir)
	require.Zero(t, c.Wait())
	require.NoError(t, json.Unmarshal([]byte(c.Output()), &list))
	return list
}

// nested runs the command as the program db of a candor that stands in for supervisord, below a candor with these flags.
func nested(t *testing.T, command string, flags ...string) *container.Container {
	conf := newFile(t).write("[supervisord]\nnodaemon=true\nlogfile=/dev/null\npidfile=/dev/null\n[program:db]\nstartsecs=0\nautorestart=false\ncommand=" + command + "\n")
	return container.Script(t, "candor supervisord -c "+conf.path+"; exit 0", flags...)
}
