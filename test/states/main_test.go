// Package states tests candor as PID 1 where two of its features meet: a stop during
// a hold, a pause during a timeout, a new container beside the old one.
package states

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/model"
	"github.com/candor-init/candor/test/testkit/container"
)

func TestMain(m *testing.M) { container.Main(m) }

// flushesUntil is a script for a server whose stop lasts until the gate opens.
func flushesUntil(gate container.Gate) string {
	return "trap 'echo flushing; " + gate.Wait() + "; echo flushed; exit 0' TERM; echo up $$; while :; do sleep .05; done"
}

// fromYAML starts the programs of a file.
func fromYAML(t *testing.T, yaml string) *container.Container {
	return container.Candor(t, "--config", container.File(t, yaml))
}

// program returns what candor status says of a program, or nothing.
func program(c *container.Container, name string) model.ProgramStatus {
	var snapshot model.Status
	output, _ := c.Exec("candor", "status", "--json")
	_ = json.Unmarshal([]byte(output), &snapshot)
	for _, p := range snapshot.Programs {
		if p.Name == name {
			return p
		}
	}
	return model.ProgramStatus{}
}

func awaitState(c *container.Container, name string, state model.State) {
	c.Until(name+" being "+string(state), func() bool { return program(c, name).State == state })
}

// endings returns the stored history.
func endings(t *testing.T, stateDir string) (list []model.Ending) {
	t.Helper()
	c := container.Candor(t, "history", "--json", "--state-dir", stateDir)
	require.Zero(t, c.Wait())
	require.NoError(t, json.Unmarshal([]byte(c.Output()), &list))
	return list
}

// nested runs the command as the program db of a candor that stands in for supervisord, below a candor with these flags.
func nested(t *testing.T, command string, flags ...string) *container.Container {
	conf := container.File(t, "[supervisord]\nnodaemon=true\nlogfile=/dev/null\npidfile=/dev/null\n[program:db]\nstartsecs=0\nautorestart=false\ncommand="+command+"\n")
	return container.Script(t, "candor supervisord -c "+conf+"; exit 0", flags...)
}
