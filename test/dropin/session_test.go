//go:build servers

package dropin

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
)

// As PID 1 the kernel would end what is left, so here a shell is PID 1, and outlives dumb-init.
func TestWhatStrictDumbInitSendsToThoseThatItsCommandLeaves(t *testing.T) {
	t.Parallel()
	for options, sent := range map[string]string{"": "TERM", "-r 15:10": "USR1", "-r 15:0": "", "-c": ""} {
		t.Run(options, func(t *testing.T) {
			t.Parallel()
			sideBySide(t, "dumb-init", func(t *testing.T, tool string) {
				gate := container.Dir(t) + "/gate"
				line := fmt.Sprintf(`%s %s sh -c 'sigecho & %s; exit 3'; echo "ended $?"; exec sleep 999`, tool, options, container.WaitFor(gate))
				c := start(t, []string{strict}, "sh", "-c", line)
				leftover := c.AwaitDB()
				require.NoError(t, os.WriteFile(gate, nil, 0o644))
				c.Await("ended 3")
				want := sent
				if sent == "" { // a signal of our own comes after any that dumb-init has sent
					want = "USR2"
					c.Kill(want, leftover)
				}
				c.Await("got " + want + ".")
				require.Equal(t, []string{want}, matches(c.OutputSoFar(), `^got (\w+)\.`))
			})
		})
	}
}
