//go:build servers

package wrappers

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/servers"
)

// A TERM that MariaDB gets at this line of its log hangs it for good.
func TestMariaDBIsNotStoppedBeforeItAnswers(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	for i, text := range []string{`exec "$@"`, `"$@"; :`, `"$@" & trap "kill $!" TERM; wait; wait`} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			c := watch(t, on(s), s.Flags(), slices.Concat([]string{"bash", "-c", text, "bash"}, s.Args)...)
			c.Await("Starting MariaDB")
			c.Stop()
			c.RequireEnding(0, "stopped")
			require.True(t, s.Clean(c.Output()))
		})
	}
}
