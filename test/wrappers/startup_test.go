//go:build servers

package wrappers

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// Bitnami's MariaDB does this at every boot, to upgrade the data that it finds.
func TestATemporaryServerOnExistingDataMakesNothingReady(t *testing.T) {
	t.Parallel()
	s := servers.MariaDB(t)
	// The real server answers no check until it has run this file, for longer than three checks take to fail.
	started := s.Beside("started")
	slowStart := container.File(t, "do sleep(6);\nselect 1 into outfile '"+started+"';\n")
	admin := mariadbClient("mariadb-admin", s)
	text := `"$@" & until ` + admin + ` status; do sleep .1; done
		for step in 1 2 3; do ` + mariadbClient("mariadb", s) + ` -e 'do sleep(.7)'; done
		` + admin + ` shutdown; wait
		exec "$@" --bind-address=0.0.0.0 --init-file=` + slowStart
	c := watch(t, on(s), append(s.Flags(), "--check-timeout", "1s"), slices.Concat([]string{"bash", "-ec", text, "bash"}, s.Args)...)

	c.AwaitRoute(c.listen, "/livez", http.StatusOK)
	c.Until("readiness", func() bool {
		live, why := c.Get(c.listen, "/livez")
		require.Equal(t, http.StatusOK, live, why)
		ready, _ := c.Get(c.listen, "/readyz")
		return ready == http.StatusOK
	})
	require.FileExists(t, started, "ready before the real server has started")
	c.Stop()
	requireCleanStop(c, s)
}

// MariaDB hangs for good if it gets TERM while it starts, however long that has taken.
func TestAStopWhileMariaDBWaitsForAnotherContainersLock(t *testing.T) {
	t.Parallel()
	for range container.Rounds(1, 5) {
		holder, s := servers.MariaDB(t), servers.EmptyMariaDB(t)
		s.Args[slices.Index(s.Args, "--datadir="+s.Dir)] = "--datadir=" + holder.Dir
		old := holder.Start(t)
		old.Until("the old container serving", holder.Serving)

		c := watch(t, on(s), s.Flags(), s.Args...)
		c.Await("Can't lock aria control file")
		c.stopAfter("sleep 7")
		c.AwaitMetric(c.listen, fmt.Sprintf(`candor_program_state{program=%q,state="stopping"}`, s.Preset), 1)
		require.Zero(t, old.Stop())
		requireCleanStop(c, s)
	}
}
