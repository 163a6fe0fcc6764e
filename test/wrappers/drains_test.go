//go:build servers

package wrappers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/servers"
)

// A loop that waits for a drain looks just like the script's own idle loop.
func TestADrainThatPollsLikeTheMainLoopFinishes(t *testing.T) {
	t.Parallel()
	s := servers.Redis(t).ListenEverywhere()
	c := behind(t, s, `"$@" & server=$!
		drain() { for i in {1..9}; do sleep 1; done; echo "after the drain: $(`+redisClient(s)+` ping)"; kill $server; wait $server; exit; }
		trap drain TERM; while :; do sleep 1; done`)
	c.PIDLike("^sleep 1$")
	c.AwaitNextTick()
	c.Stop()
	require.Contains(t, c.Output(), "after the drain: PONG")
	requireCleanStop(c, s)
}

func TestADrainRunsAboveAPostgresWithManyClients(t *testing.T) {
	t.Parallel()
	requireDrainAboveACrowd(t, 100, 2)
}

// requireDrainAboveACrowd stops a container that has one core, and a Postgres with that many connections.
func requireDrainAboveACrowd(t *testing.T, idle, busy int) {
	s := servers.Postgres(t).ListenEverywhere()
	s.Args = append(s.Args, "-c", fmt.Sprint("max_connections=", idle+busy+20))
	spec := on(s)
	spec.Setup = `taskset -pc "$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)" $$ >/dev/null`
	text := `"$@" & server=$!
		drain() { ` + psql(t, s) + ` -c "select 'drained ' || 6 * 7"; kill -INT $server; wait $server; exit; }
		trap drain TERM; echo trapped; wait`
	c := watch(t, spec, s.Flags(), slices.Concat([]string{"bash", "-c", text, "bash"}, s.Args)...)
	c.awaitReady()
	c.Await("trapped")
	for range idle {
		servers.ConnectIdleClient(t, s)
	}
	for range busy {
		servers.ConnectBusyClient(t, s)
	}
	c.Until("the busy clients being at work", func() bool {
		count, _ := servers.SQL(t, s, "select count(*) from pg_stat_activity where state = 'active' and query like 'do %'")
		return count == fmt.Sprint(busy)
	})
	c.Stop()
	require.Contains(t, c.Output(), "drained 42")
	requireCleanStop(c, s)
}

// The stand-in takes a second TERM for an order to abort, as CockroachDB does.
func TestASlowServerGetsNoSecondTermAfterItsTrapsOwn(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, rest := range map[string]string{"the script leaves": "wait", "the script waits": "wait; wait"} {
		tests[name] = func(t *testing.T) {
			c := script(t, `db 7 0 & trap "kill $!" TERM; echo trapped; `+rest, "--server", "db")
			c.AwaitDB()
			c.Await("trapped")
			c.Stop()
			require.Contains(t, c.Output(), "flushed")
			c.RequireEnding(0, "stopped")
		}
	}
	sideBySide(t, tests)
}

// docker exec -u root leaves such a process, which becomes candor's child and which candor may not signal.
func TestARootOrphanDoesNotHoldUpTheStopOfAnotherUsersContainer(t *testing.T) {
	t.Parallel()
	s := redisForAnyUser(t)
	spec := on(s)
	spec.Args = strings.Fields("setpriv --reuid=nobody --regid=nogroup --clear-groups")
	c := watch(t, spec, s.Flags(), s.Args...)
	c.awaitReady()
	c.Exec("sh", "-c", "setsid sleep infinity >/dev/null 2>&1 &")
	orphan := c.PIDLike("^sleep infinity")
	require.Equal(t, "1", c.Field(orphan, "PPid"))
	require.Regexp(t, `^0\s`, c.Field(orphan, "Uid"))
	c.Stop()
	requireCleanStop(c, s)
}
