package states

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANestedExitMatchesItsOwnCodeOnly(t *testing.T) {
	t.Parallel()
	for list, starts := range map[string]int{"0": 1, "3": 2} {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			c := nested(t, "sh -c 'echo it runs; exit 3'", "--restart-on", list, "--max-restarts", "1", "--backoff", "1ms")
			c.RequireEnding(3, "failed")
			require.Equal(t, starts, strings.Count(c.Output(), "it runs\n"))
		})
	}
}
