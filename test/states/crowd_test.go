package states

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/candor-init/candor/test/testkit/container"
)

// The transcripts have the 5 s after which the signal is due. With a turn of an hour for each program, it would never come here.
func TestOtherProgramsDoNotUseUpTheDatabasesGracePeriod(t *testing.T) {
	t.Parallel()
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
				yaml += fmt.Sprintf("  p%d: {command: %s, stop-timeout: 1h}\n", i, others.command)
			}
			c := fromYAML(t, yaml)
			c.AwaitDB()
			c.AwaitCount("other\n", others.count)
			c.Signal(syscall.SIGTERM)
			c.Await("flushing")
		})
	}
}
