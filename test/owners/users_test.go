//go:build servers

package owners

import (
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/need"
	"github.com/candor-init/candor/test/testkit/servers"
)

func TestPostgresBesideAnotherProgramRecoversFromAKilledPostmaster(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"directly", "behind su"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := servers.Postgres(t)
			command, settings := s.Args, "user: postgres"
			if name == "behind su" {
				command, settings = []string{"su", "postgres", "-c", strings.Join(s.Args, " ")}, "preset: postgres, db-address: '"+s.Address+"'"
			}
			spec := besideAnother(t, command, settings+", restart: on-failure, max-restarts: 1, backoff: 1ms, leftover-timeout: 1s")
			spec.Network = s.Network
			c := container.Start(t, spec)
			c.Until("Postgres serving", s.Serving)
			// A backend that computes does not notice that the postmaster has gone, and keeps the shared memory.
			var query sync.WaitGroup
			defer query.Wait()
			defer c.SignalIfRunning(syscall.SIGKILL)
			query.Go(func() { _, _ = servers.SQL(t, s, "do $$ begin raise log 'now '' busy'; loop end loop; end $$") })
			c.Await("LOG:  now ' busy")
			lock, err := os.ReadFile(s.Dir + "/postmaster.pid")
			require.NoError(t, err)
			postmaster, err := strconv.Atoi(strings.Fields(string(lock))[0])
			require.NoError(t, err)
			c.Kill("KILL", postmaster)
			c.AwaitCount("ready to accept connections", 2)
			c.Stop()
			c.RequireEnding(0, "stopped")
		})
	}
}

func TestADaemonThatLostItsMarkIsHeldToo(t *testing.T) {
	t.Parallel()
	need.Root(t)
	script := container.File(t, "#!/bin/sh\n"+afterTheCommand+"exec db 0 0")
	c := container.Start(t, besideAnother(t, []string{"su", "-s", "/bin/sh", "-c", "PATH=" + container.Bin("") + ":$PATH setsid -f " + script, "nobody"}, "pid-file: /never"))
	c.AwaitDB()
	output, code := c.Exec("candor", "hold")
	require.Zero(t, code, output)
	require.Zero(t, count(c, "db 0 0"))
}

func TestACheckThatHangsBehindSuLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	need.Root(t)
	requireNothingLeft(t, "su -s /bin/sh nobody -c WORK; :")
}
