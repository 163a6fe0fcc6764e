//go:build servers

package wrappers

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/candor-init/candor/test/testkit/container"
	"github.com/candor-init/candor/test/testkit/servers"
)

// The wrapper's success must not stand in, so that on an old kernel only the evidence can tell the two stops apart.
func TestEachKindOfEvidenceAloneTellsAFailedShutdownFromACleanOne(t *testing.T) {
	t.Parallel()
	for _, kind := range []struct {
		name, database string
		settings       func(s *servers.Server) []string
	}{
		{"the control file", "Postgres", nil},
		{"a pid file", "MariaDB", nil},
		{"the file that its output goes to", "Redis", nil},
		{"a log file", "Redis", func(s *servers.Server) []string { return []string{"--logfile", s.Beside("error.log")} }},
	} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			eachDatabase(t, func(t *testing.T, d database) {
				fresh := func() row {
					s := d.fresh(t).ListenEverywhere()
					if kind.settings != nil {
						s.Args = append(s.Args, kind.settings(s)...)
					}
					// The test reads a copy of the log, of which candor knows only where the server itself writes it.
					redirection := `2>&1 | cat >>`
					if kind.settings == nil && d.name == "Redis" {
						redirection = `>>`
					}
					return row{d, wrapper{name: kind.name, command: bash(`"$@" ` + redirection + s.Beside("error.log") + `; :`)}, s}
				}
				fresh().preStop(t)
				d.failShutdown(fresh(), t)
			}, kind.database)
		})
	}
}

func TestTheLastLinesOfOtherServersShowHowTheyEnded(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, launch := range map[string]servers.Launcher{"MongoDB": servers.MongoDB, "MySQL": servers.MySQL, "Valkey": servers.Valkey} {
		tests[name] = func(t *testing.T) {
			s := launch(t)
			// Without its pid file, MySQL has only its lines to show.
			s.Args = slices.DeleteFunc(s.Args, func(arg string) bool { return arg == "--pid-file="+s.Beside("pid") })
			end := func(signal string) watched {
				c := behind(t, s, `"$@"; :`)
				c.Kill(signal, c.server())
				return c
			}
			end("TERM").RequireEnding(70, "unexpected-exit")
			end("KILL").RequireWrappedFailure(137, "signaled")
		}
	}
	sideBySide(t, tests)
}

func TestACleanStopShowsThroughAnyFormOfTheLog(t *testing.T) {
	t.Parallel()
	stop := func(launch servers.Launcher, text string) func(*testing.T) {
		return func(t *testing.T) {
			for range container.Rounds(3, 30) {
				c := behind(t, launch(t).ListenEverywhere(), text)
				c.Stop()
				c.RequireEnding(0, "stopped")
			}
		}
	}
	sideBySide(t, map[string]func(*testing.T){
		"a filter that buffers": stop(servers.Redis, `exec sh -c '"$@" | sed "s/^/db: /"' sh "$@"`),
		"JSON":                  stop(servers.Valkey, `"$@" --log-format json; :`),
	})
}

func TestAnImmediateShutdownOfPostgresIsNoFailure(t *testing.T) {
	t.Parallel()
	s := servers.Postgres(t)
	c := behind(t, s, `"$@"; :`, "--stop-signal", "QUIT")
	c.Stop()
	c.RequireEnding(0, "stopped")
	require.False(t, s.Clean(""), "its control file does not say so")
}
