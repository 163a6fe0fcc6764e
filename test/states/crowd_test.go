package states

import (
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/internal/testkit/container"
)

func TestOtherProgramsDoNotUseUpTheDatabasesGracePeriod(t *testing.T) {
	t.Parallel()
	const gracePeriod = 30 * time.Second // Kubernetes's; the signal is due after 5
	for name, others := range map[string]struct {
		count   int
		command string
	}{
		"a few that ignore TERM": {7, `[sh, -c, "trap '' TERM; echo other; exec sleep 999"]`},
		"many that do not":       {container.Rounds(200, 999), `[sh, -c, "echo other; exec sleep 999"]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			yaml := "programs:\n  db: {command: [db, '0', '0'], main: true}\n"
			for i := range others.count {
				yaml += fmt.Sprintf("  p%d: {command: %s}\n", i, others.command)
			}
			c := fromYAML(t, yaml)
			c.AwaitDB()
			awaitCount(c, "other\n", others.count)
			asked := time.Now()
			c.Signal(syscall.SIGTERM)
			c.Await("flushing")
			t.Logf("the signal came after %s", time.Since(asked))
			require.Less(t, time.Since(asked), gracePeriod)
		})
	}
}
