// Package owners tests that every process belongs to a program or a check, also when it leaves its session.
package owners

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

func TestMain(m *testing.M) { container.Main(m) }

// besideAnother describes a container with the main program db, with these YAML settings, beside a second program.
func besideAnother(t *testing.T, command []string, settings string) container.Spec {
	words, err := json.Marshal(command)
	require.NoError(t, err)
	yaml := fmt.Sprintf("programs:\n  other: {command: [sleep, '999']}\n  db: {main: true, command: %s, %s}\n", words, settings)
	return container.Spec{Args: []string{"candor", "--config", container.File(t, yaml)}}
}

// count returns how many processes have exactly that command line.
func count(c *container.Container, commandLine string) int {
	return len(slices.DeleteFunc(c.Processes(), func(p container.Process) bool { return p.Line != commandLine }))
}
