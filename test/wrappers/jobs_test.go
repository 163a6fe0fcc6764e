//go:build servers

package wrappers

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/servers"
)

// onEachAddress runs a test with a server on loopback, which may be a temporary one, and with one that cannot be.
func onEachAddress(t *testing.T, launch func(*testing.T) *servers.Server, test func(t *testing.T, s *servers.Server)) {
	sideBySide(t, map[string]func(*testing.T){
		"on loopback": func(t *testing.T) { test(t, launch(t)) },
		"on 0.0.0.0":  func(t *testing.T) { test(t, launch(t).ListenEverywhere()) },
	})
}

func TestAJobThatStartsAndStopsItsOwnServerCompletes(t *testing.T) {
	t.Parallel()
	// Each job takes the seconds that its client needs. With none, it may be over before candor has seen the client.
	jobs := map[string]func(t *testing.T, s *servers.Server, seconds string) string{
		"Postgres": func(t *testing.T, s *servers.Server, seconds string) string {
			pgCtl := servers.PostgresBin(t) + "/pg_ctl -D " + s.Dir
			return pgCtl + ` -o "` + quoted(s.Args[1:]) + `" start; ` + psql(t, s) + ` -c "select pg_sleep(` + seconds + `)"; ` + pgCtl + " stop"
		},
		"Redis": func(_ *testing.T, s *servers.Server, seconds string) string {
			client := redisClient(s)
			return quoted(s.Args) + " --enable-debug-command local & until " + client + " ping; do sleep .1; done; " +
				client + " debug sleep " + seconds + "; " + client + " shutdown; wait"
		},
	}
	eachDatabase(t, func(t *testing.T, d database) {
		onEachAddress(t, d.fresh, func(t *testing.T, s *servers.Server) {
			for name, seconds := range map[string]string{"a quick client": "0", "a slow client": "2"} {
				t.Run(name, func(t *testing.T) {
					c := watch(t, on(s), s.Flags(), "bash", "-ec", jobs[d.name](t, s, seconds))
					c.RequireEnding(0, "completed")
					require.True(t, clean(s, c.Container))
				})
			}
		})
	}, "Postgres", "Redis")
}

func TestAScriptWhoseServerIsShutDownFromOutsideIsNoJob(t *testing.T) {
	t.Parallel()
	eachDatabase(t, func(t *testing.T, d database) {
		onEachAddress(t, d.fresh, func(t *testing.T, s *servers.Server) {
			c := behind(t, s, `"$@"; :`)
			c.Exec("sh", "-c", d.shutdown(t, s))
			c.RequireEnding(70, "unexpected-exit")
			require.True(t, clean(s, c.Container))
		})
	}, "Postgres", "Redis")
}
